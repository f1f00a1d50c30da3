package filetree

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // it is how git names objects
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
)

// The lengths of git's object names, which also say which hash is meant.
const (
	SHA1   = 2 * sha1.Size
	SHA256 = 2 * sha256.Size
)

// ErrChanging says that a file was written while it was read.
var ErrChanging = errors.New("it changed while it was read")

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// ObjectID returns the name that git gives an object of this kind with exactly these bytes.
func ObjectID(length int, kind string, size int64, content io.Reader) (string, error) {
	hash := sha256.New()
	if length == SHA1 {
		hash = sha1.New() //nolint:gosec // as above
	}
	_, _ = fmt.Fprintf(hash, "%s %d\x00", kind, size)
	buffer, _ := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	n, err := io.CopyBuffer(hash, io.LimitReader(content, size), buffer[:])
	if err != nil || n != size {
		return "", cmp.Or(err, ErrChanging)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Content opens what git would store for a file or a symlink, without any conversion.
func (t Tree) Content(item Item) (content io.ReadCloser, size int64, err error) {
	if item.IsSymlink() {
		target, err := t.Readlink(item.Path)
		return io.NopCloser(strings.NewReader(target)), int64(len(target)), err
	}
	file, stamp, err := t.Regular(item.Path)
	return file, stamp.Size, err
}

// BlobID returns the name that git gives that content.
func (t Tree) BlobID(length int, item Item) (string, error) {
	content, size, err := t.Content(item)
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	return ObjectID(length, "blob", size, content)
}
