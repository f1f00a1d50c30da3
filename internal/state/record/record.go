// Package record reads and writes the small files in which Lazaret keeps its state. Each holds one struct with a field
// named Format, the version of its layout. No sandbox can reach such a file.
package record

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
)

// What can be wrong with a file that is there. The errors of Read name it.
var (
	ErrDamaged = errors.New("is damaged")
	ErrNewer   = errors.New("was written by a newer Lazaret")
)

// Encoding is how a record is spelled.
type Encoding int

// The encodings.
const (
	JSON         Encoding = iota
	JSONLine              // with a line end
	JSONIndented          // for people to edit
	Gob                   // for names that need not be UTF-8
)

// Kind is one stored format.
type Kind[T any] struct {
	Version  int // the newest that can be read
	Encoding Encoding
	Remedy   string // what the user can do about a damaged file
}

// Read fails with fs.ErrNotExist, ErrDamaged, ErrNewer, or the reason why the file cannot be read.
func (k Kind[T]) Read(file string) (T, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return *new(T), err
	}
	return k.Decode(file, data)
}

// Decode is Read for a file's content.
func (k Kind[T]) Decode(file string, data []byte) (T, error) {
	header, err := decode[struct{ Format int }](k.Encoding, data)
	if header.Format > k.Version {
		return *new(T), fail.Hint(fmt.Errorf("%s %w (format %d)", file, ErrNewer, header.Format), "upgrade Lazaret")
	}
	if err == nil && header.Format < 1 {
		err = errors.New("it has no format number")
	}
	var value T
	if err == nil {
		value, err = decode[T](k.Encoding, data)
	}
	if err != nil {
		return *new(T), k.Damaged(file, err)
	}
	return value, nil
}

// Damaged is the error for a file whose content makes no sense.
func (k Kind[T]) Damaged(file string, cause error) error {
	return fail.Hint(fmt.Errorf("%s %w: %w", file, ErrDamaged, cause), k.Remedy)
}

func decode[T any](encoding Encoding, data []byte) (value T, err error) {
	if encoding == Gob {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	} else {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// Encode returns what Write stores. The caller has set the value's Format.
func (k Kind[T]) Encode(value T) ([]byte, error) {
	var data bytes.Buffer
	var err error
	switch k.Encoding {
	case JSON:
		return json.Marshal(value)
	case JSONLine:
		err = json.NewEncoder(&data).Encode(value)
	case JSONIndented:
		encoder := json.NewEncoder(&data)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(value)
	case Gob:
		err = gob.NewEncoder(&data).Encode(value)
	}
	return data.Bytes(), err
}

// Write replaces the file whole, and makes its directory if that is missing. Both are private.
func (k Kind[T]) Write(file string, value T) error { return k.write(file, value, atomicfile.Write) }

// WriteDurable is Write for a record that must survive a loss of power. It costs a disk flush.
func (k Kind[T]) WriteDurable(file string, value T) error {
	return k.write(file, value, atomicfile.WriteDurable)
}

func (k Kind[T]) write(file string, value T, replace func(string, []byte, os.FileMode) error) error {
	data, err := k.Encode(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return replace(file, data, 0o600)
}
