package outcome

import "errors"

// Dir is the folder's path.
func (f Folder) Dir() string { return f.dir }

// WhileEnded calls do, unless the sandbox is running.
func (f Folder) WhileEnded(do func() error) error {
	var result error
	keep := errors.New("the folder stays")
	err := f.Remove(func() error {
		result = do()
		return keep
	})
	if !errors.Is(err, keep) {
		return err
	}
	return result
}
