package testfiles

import (
	"strings"
	"testing"
)

func TestAffects(t *testing.T) {
	const command = "./ci/check && go test ./..."
	for _, c := range []struct {
		names            string
		changed, created bool
	}{
		{"tests/a.py a/b_test.go src/a.test.ts test_a.py src/test/java/A.java ATest.java spec/a.rb", true, false},
		{"ci/check conftest.py a/conftest.py package.json Makefile jest.config.js lazaret.toml", true, true},
		{"README src/contest.py latest.go attest/a.go check", false, false},
	} {
		for name := range strings.FieldsSeq(c.names) {
			if Affects(name, false, command) != c.changed || Affects(name, true, command) != c.created {
				t.Errorf("%s: want %v if changed and %v if new", name, c.changed, c.created)
			}
		}
	}
}
