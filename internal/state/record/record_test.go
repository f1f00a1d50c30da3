package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/internal/fail"
)

type note struct {
	Format int    `json:"format"`
	Text   string `json:"text"`
}

func TestARecordIsWholeOrNamed(t *testing.T) {
	for encoding, stored := range map[Encoding]string{
		JSON: `{"format":2,"text":"x"}`, JSONLine: `{"format":2,"text":"x"}` + "\n", Gob: "",
	} {
		kind := Kind[note]{Version: 2, Encoding: encoding, Remedy: "mend it"}
		file := filepath.Join(t.TempDir(), "new", "note")
		if _, err := kind.Read(file); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file: %v", err)
		}
		if err := kind.WriteDurable(file, note{2, "x"}); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(file)
		if got, err := kind.Read(file); got.Text != "x" || err != nil || stored != "" && string(data) != stored {
			t.Errorf("got %v and %v from %q", got, err, data)
		}
		for length := range len(data) - 1 {
			_, err := kind.Decode(file, data[:length])
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), file) || fail.HintOf(err) != "mend it" {
				t.Errorf("cut to %d bytes: %v", length, err)
			}
		}
		// A newer format may give a field another type.
		older := Kind[struct{ Format, Text int }]{Version: 1, Encoding: encoding}
		if _, err := older.Read(file); !errors.Is(err, ErrNewer) {
			t.Errorf("a newer file: %v", err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"format":1,"text":"x"}`))
	f.Add([]byte(`{}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := Kind[note]{Version: 1}.Decode("file", data)
		if err == nil && value.Format != 1 || err != nil && value != (note{}) {
			t.Errorf("got %+v and %v", value, err)
		}
	})
}
