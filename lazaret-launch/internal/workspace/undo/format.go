package undo

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"

	"lazaret/internal/fail"
)

// copyIDs lists the names of the copies that a save needs.
func (s *Save) copyIDs() []string {
	ids := []string{}
	for _, e := range s.Entries {
		if e.Keeping == Copied {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// encode returns gob values: the Summary, the copies, a checksum, the Scope, the number of entries, the entries, the
// Shields and another checksum. Each checksum is of all that comes before it. The entries go in batches, because gob
// holds the whole of a value in a buffer that it keeps growing.
func (s *Save) encode() ([]byte, error) {
	const usualLength, batchLength = 140, 256
	data := bytes.NewBuffer(make([]byte, 0, usualLength*len(s.Entries)))
	encoder := gob.NewEncoder(data)
	checksum := func() error { return encoder.Encode(crc32.ChecksumIEEE(data.Bytes())) }
	err := errors.Join(encoder.Encode(s.Summary), encoder.Encode(s.copyIDs()), checksum(),
		encoder.Encode(s.Scope), encoder.Encode(len(s.Entries)))
	for batch := range slices.Chunk(s.Entries, batchLength) {
		err = errors.Join(err, encoder.Encode(batch))
	}
	err = errors.Join(err, encoder.Encode(s.Shields), checksum())
	return data.Bytes(), err
}

// summingReader keeps a checksum of what gob has taken. Being an io.ByteReader keeps gob from reading ahead.
type summingReader struct {
	*bufio.Reader
	sum uint32
}

func (r *summingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, buffer[:n])
	return n, err
}

func (r *summingReader) check(decoder *gob.Decoder) error {
	var stored uint32
	sum := r.sum
	if err := decoder.Decode(&stored); err != nil || stored == sum {
		return err
	}
	return errors.New("its checksum is wrong")
}

// decode reads the summary, and the rest if there is a save to put it in.
func (s Store) decode(number int, save *Save) (Summary, error) {
	summary, err := decodeFile(s.saveFile(number), save)
	switch {
	case summary.Format > format:
		return summary, fail.New(s.saveFile(number)+" was written by a newer Lazaret", "upgrade Lazaret")
	case err == nil:
		return summary, nil
	}
	summary = Summary{Number: number}
	for _, ending := range s.marks(number) {
		if name, ok := strings.CutPrefix(ending, ownerMark); ok {
			summary.Name = name
		}
	}
	summary.damage = fail.Hint(fmt.Errorf("save %d, %s, is damaged: %w", number, s.saveFile(number), err),
		"its copies of your files are kept in "+s.copiesDir()+
			"\n`lazaret-launch undo NAME --list` shows the other saves, and --to NUMBER goes back to one")
	return summary, summary.damage
}

func decodeFile(path string, save *Save) (summary Summary, err error) {
	file, err := os.Open(path)
	if err != nil {
		return summary, err
	}
	defer func() { _ = file.Close() }()
	reader := &summingReader{Reader: bufio.NewReader(file)}
	decoder := gob.NewDecoder(reader)
	if err := decoder.Decode(&summary); err != nil || summary.Format > format {
		return summary, err
	}
	hasSums := summary.Format != 1
	if err = decoder.Decode(&summary.copies); err == nil && hasSums {
		err = reader.check(decoder)
	}
	if err != nil || save == nil {
		return summary, err
	}
	save.Summary = summary
	if err := save.decodeEntries(decoder); err != nil || !hasSums {
		return summary, err
	}
	if err := decoder.Decode(&save.Shields); err != nil {
		return summary, err
	}
	return summary, reader.check(decoder)
}

func (s *Save) decodeEntries(decoder *gob.Decoder) error {
	var count int
	if err := errors.Join(decoder.Decode(&s.Scope), decoder.Decode(&count)); err != nil {
		return err
	}
	s.Entries = make([]Entry, 0, min(max(count, 0), maxEntries))
	for len(s.Entries) < count {
		batch := s.Entries[len(s.Entries):] // gob fills the room that is left
		if err := decoder.Decode(&batch); err != nil {
			return err
		}
		s.Entries = append(s.Entries, batch...)
	}
	return nil
}
