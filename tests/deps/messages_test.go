package deps

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Package wire takes a few keys in one object, and only such as could name a field. A map would work until a user
// chose a name with a dash, or had many.
func TestNoMessageHoldsAMap(t *testing.T) {
	const eachFile = `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	files := strings.Fields(goTool(t, nil, "list", "-f", eachFile,
		"./internal/proto/...", "./internal/plan", "./lazaret-launch/internal/proto/...", "./lazaret-launch/internal/order"))
	if len(files) == 0 {
		t.Fatal("no messages were found")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if field := regexp.MustCompile(`.*map\[.*json:"[a-z].*`).Find(text); field != nil {
			t.Errorf("%s: %s", file, field)
		}
	}
}
