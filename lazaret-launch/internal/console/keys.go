package console

import (
	"slices"
	"time"

	"lazaret/internal/fail"
)

// keyboard is a screen's input.
type keyboard struct{ *screen }

func (k keyboard) Write(keys []byte) (int, error) {
	k.mu.Lock()
	k.signs.rang = time.Time{}
	k.mu.Unlock()
	wake(k.changed)
	return k.guest.Write(keys)
}

// Type types text and Enter into the command's terminal, and fails unless a program reads them.
func (c *Console) Type(text []byte) error {
	screen := c.Main().screen
	if screen == nil {
		return fail.New(c.name+" was started without a terminal, so there is nothing to type into",
			"a sandbox has one if it is launched with -d or --task, or from a terminal")
	}
	typed := make(chan error, 1)
	go func() { typed <- screen.typeLine(text) }()
	select {
	case err := <-typed:
		if err != nil {
			return ErrStopping(c.name)
		}
		if c.Main().awaitReading() {
			return nil
		}
	case <-time.After(sendTimeout):
	}
	return fail.New(c.name+" is not reading its terminal", "the text waits there, so do not send it again")
}

// typeLine pastes the text if the program can tell a paste from keys, so that its newlines submit nothing.
func (s *screen) typeLine(text []byte) error {
	s.typing.Lock()
	defer s.typing.Unlock()
	if len(text) > 0 {
		if s.filter.State().Paste {
			text = slices.Concat([]byte("\x1b[200~"), text, []byte("\x1b[201~"))
		}
		if _, err := (keyboard{s}).Write(text); err != nil {
			return err
		}
		time.Sleep(beforeEnter)
	}
	_, err := keyboard{s}.Write([]byte{'\r'})
	return err
}
