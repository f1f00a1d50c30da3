package launcher

import (
	"os"
	"os/signal"
	"slices"
	"strings"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
)

// NewCommand adds the only host variables that enter a sandbox unasked: the terminal's, the locale and the time zone.
func NewCommand(argv []string, size *clientkeeper.Size) clientkeeper.Command {
	command := clientkeeper.Command{Terminal: size}
	for _, arg := range argv {
		command.Argv = append(command.Argv, []byte(arg))
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		general := []string{"TERM", "COLORTERM", "LANG", "LANGUAGE", "TZ"}
		if slices.Contains(general, name) || slices.Contains(localeCategories, name) {
			command.Env = append(command.Env, entry)
		}
	}
	command.Terminfo = client.Terminfo(os.Getenv("TERM"))
	return command
}

var localeCategories = []string{
	"LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MESSAGES",
	"LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME",
}

// Join relays the terminal for an Attach or an Exec.
func Join(runDir, id string, request clientkeeper.Request, key *client.DetachKey) error {
	conn, reply, files, err := clientkeeper.Open(runDir, id, request)
	if err != nil {
		return err
	}
	s := &client.Session{Keeper: conn, Attached: request.Attach != nil, DetachKey: key}
	defer lendProcess(s)()
	return cli.AsExit(s.Run(client.Event{Reply: reply, Files: files}))
}

// lendProcess gives a session this process's streams and signals. No such signal ends the process until takeBack.
func lendProcess(s *client.Session) (takeBack func()) {
	signals := make(chan os.Signal, len(client.Relayed))
	signal.Notify(signals, client.Relayed...)
	s.Stdio, s.Signals, s.Say = client.Standard(), signals, cli.Tell
	return func() { signal.Stop(signals) }
}
