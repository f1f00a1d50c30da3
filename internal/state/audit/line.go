// Package audit keeps logs of JSON lines in which each record carries the hash of the one before it.
//
// A line is the record's own object with one more key at its end:
//
//	{..., "chain":{"version":1,"seq":7,"gap":0,"prev":"<hex>","hash":"<hex>"}}
//
// The hash is the BLAKE2b-256 of the gap's bytes and of the line up to the hash's opening quote. A gap is whatever a
// crash left between the previous record and this one; it is kept, never cut out.
//
// The chain has no key. It shows that a record was changed, removed or moved. It cannot show that the newest records
// were cut off, or that the whole file was rewritten, unless the head hash was noted somewhere else.
package audit

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/crypto/blake2b"

	"lazaret/internal/fail"
)

const (
	formatVersion = 1
	chainKey      = `"chain":{"version":`
	hashLength    = 2 * blake2b.Size256
	lineEnd       = `"}}`
)

// Link is a record's place in the chain.
type Link struct {
	Version int
	Seq     uint64 // from 1
	Gap     int    // bytes of an unfinished write just before this line
	Prev    string
	Hash    string
}

// Origin is what the first record links to.
func Origin() Link { return Link{Hash: strings.Repeat("0", hashLength)} }

// EmptyHead is the head of a log with no record, from which every chain starts.
func EmptyHead() string { return Origin().Hash }

// encode returns a record as a JSON object in printable ASCII, so that a log is safe to print as it is.
func encode[T any](record T) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		return nil, err
	}
	object := make([]byte, 0, buffer.Len())
	for _, r := range strings.TrimSuffix(buffer.String(), "\n") {
		if r < 0x7f {
			object = append(object, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			object = fmt.Appendf(object, `\u%04x`, unit)
		}
	}
	switch {
	case !bytes.HasPrefix(object, []byte(`{"`)):
		return nil, errors.New("a record must be a JSON object with at least one key")
	case len(object) > MaxRecord:
		return nil, fmt.Errorf("a record of %d bytes exceeds the limit of %d", len(object), MaxRecord)
	}
	return object, nil
}

// seal returns the line, newline included, that puts object after previous and gap.
func seal(object []byte, previous Link, gap []byte) []byte {
	line := fmt.Appendf(nil, `%s,%s%d,"seq":%d,"gap":%d,"prev":"%s","hash":"`,
		object[:len(object)-1], chainKey, formatVersion, previous.Seq+1, len(gap), previous.Hash)
	return append(line, digest(gap, line)+lineEnd+"\n"...)
}

func digest(gap, covered []byte) string {
	sum := blake2b.Sum256(append(gap[:len(gap):len(gap)], covered...))
	return hex.EncodeToString(sum[:])
}

// LinkOf reads the chain key of a line without its newline. It does not check the hash: a record that was tampered
// with must stay a record, or the next append would pass it off as a gap.
func LinkOf(line []byte) (link Link, isRecord bool, err error) {
	at := bytes.LastIndex(line, []byte(chainKey))
	if at < 0 {
		return Link{}, false, nil
	}
	rest, wellFormed := string(line[at+len(chainKey):]), true
	upTo := func(separator string) (value string) {
		var found bool
		value, rest, found = strings.Cut(rest, separator)
		wellFormed = wellFormed && found
		return value
	}
	number := func(digits string) int {
		value, err := strconv.ParseUint(digits, 10, 62)
		wellFormed = wellFormed && err == nil
		return int(value)
	}
	if link.Version = number(upTo(",")); wellFormed && link.Version > formatVersion {
		return Link{}, false, fail.New(
			fmt.Sprintf("it has records of format %d, and this release knows format %d", link.Version, formatVersion),
			"upgrade Lazaret, or move the log aside")
	}
	upTo(`"seq":`)
	link.Seq = uint64(number(upTo(`,"gap":`)))
	link.Gap = number(upTo(`,"prev":"`))
	link.Prev = upTo(`","hash":"`)
	link.Hash = upTo(lineEnd)
	isHash := len(link.Hash) == hashLength && strings.Trim(link.Hash, "0123456789abcdef") == ""
	return link, wellFormed && rest == "" && link.Version == formatVersion && isHash, nil
}

// Seals reports whether the link's hash is that of its line, which follows gap.
func (l Link) Seals(gap, line []byte) bool {
	return l.Hash == digest(gap, line[:len(line)-hashLength-len(lineEnd)])
}
