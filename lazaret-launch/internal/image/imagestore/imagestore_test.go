package imagestore

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

const report = `[{"Id": "abc", "Architecture": "` + runtime.GOARCH + `", "Config": {"Entrypoint": ["e"], "Cmd": ["c"], "Env": ["A=1"]},
	"GraphDriver": {"Name": "overlay", "Data": {"UpperDir": "/s/3/diff", "LowerDir": "/s/2/diff:/s/1/diff"}}}]`

func TestParse(t *testing.T) {
	img, err := parse("name", []byte(report))
	if got := slices.Concat(img.Entrypoint, img.Cmd, img.Env, img.Layers); err != nil || img.ID != "abc" ||
		strings.Join(got, " ") != "e c A=1 /s/3/diff /s/2/diff /s/1/diff" {
		t.Errorf("%+v, %v", img, err)
	}
	if img, err := parse("name", []byte(strings.Replace(report, "overlay", "btrfs", 1))); err != nil || img.Layers != nil {
		t.Errorf("another driver's layers: %+v, %v", img, err)
	}
	if _, err := parse("name", []byte(strings.Replace(report, runtime.GOARCH, "s390x", 1))); err == nil || !strings.Contains(err.Error(), "built for s390x") {
		t.Errorf("a foreign image: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(report))
	f.Add([]byte("[]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		img, err := parse("name", data)
		if err == nil && (img.ID == "" || slices.ContainsFunc(img.Layers, func(layer string) bool { return !strings.HasPrefix(layer, "/") })) {
			t.Errorf("accepted %+v", img)
		}
	})
}
