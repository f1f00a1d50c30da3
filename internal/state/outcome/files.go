package outcome

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
)

var errNewer = errors.New("a newer Lazaret wrote")

func (f Folder) make() error {
	if err := dirs.MakePrivate(filepath.Dir(f.dir)); err != nil {
		return err
	}
	return dirs.MakePrivate(f.dir)
}

// readFile reads one of the folder's records into a pointer. A missing one gives fs.ErrNotExist.
func (f Folder) readFile(name string, into any) error {
	path := filepath.Join(f.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if len(data) == 0 { // the power failed before it reached the disk
		return fs.ErrNotExist
	}
	var stored struct{ Format int }
	if json.Unmarshal(data, &stored) == nil && stored.Format > Format {
		return fail.Hint(fmt.Errorf("%w %s", errNewer, path), "use that release")
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fail.Hint(fmt.Errorf("%s is damaged: %w", path, err), "remove "+f.dir)
	}
	return nil
}

func (f Folder) writeFile(name string, record any) error {
	data, err := json.Marshal(record)
	if err == nil {
		err = atomicfile.WriteDurable(filepath.Join(f.dir, name), data, 0o600)
	}
	return fail.Hint(err, "check that the disk has room")
}
