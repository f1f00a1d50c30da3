package outcome

import (
	"path/filepath"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/record"
)

// Make makes the folder if need be.
func (f Folder) Make() error {
	if err := dirs.MakePrivate(filepath.Dir(f.dir)); err != nil {
		return err
	}
	return dirs.MakePrivate(f.dir)
}

// ReadFile reads one of a folder's records.
func ReadFile[T any](f Folder, name string) (T, error) {
	kind := record.Kind[T]{Version: Format, Remedy: "discard the sandbox, or remove that file; its work is kept"}
	return kind.Read(filepath.Join(f.dir, name))
}

// WriteFile does not bring back a folder that has been discarded.
func WriteFile[T any](f Folder, name string, value T) error {
	data, err := record.Kind[T]{}.Encode(value)
	if err == nil {
		err = atomicfile.WriteDurable(filepath.Join(f.dir, name), data, 0o600)
	}
	return fail.Hint(err, "check that the disk has room")
}
