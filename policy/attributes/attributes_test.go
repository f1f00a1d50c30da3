package attributes

import (
	"testing"

	"lazaret/policy/gitconfig"
)

func TestMayConvert(t *testing.T) {
	for text, want := range map[string]bool{
		"* text=auto": true, "*.bin filter=lfs -text": true, "*.c ident": true, "*.bat eol=crlf": true,
		"*.png binary": false, "* -text": false, "*.c diff=cpp": false, "": false,
	} {
		if MayConvert(nil, map[string]string{".": text}) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
	if !MayConvert([]gitconfig.Entry{{Key: "core.autocrlf", Value: "input"}}, nil) {
		t.Error("autocrlf converts without any attribute")
	}
}

func TestWithoutPrograms(t *testing.T) {
	config := []gitconfig.Entry{
		{Key: "filter.a.b.process", Value: "run"}, {Key: "filter.a.b.required", Value: "true"},
		{Key: "merge.npm.driver", Value: "npx x"}, {Key: "merge.ours.driver", Value: "true"},
		{Key: "merge.renormalize", Value: "true"}, {Key: "user.name", Value: "Dev"},
	}
	effective := append(config, WithoutPrograms(config)...)
	for key, want := range map[string]string{
		"filter.a.b.process": "", "filter.a.b.required": "false", "merge.npm.driver": "false",
		"merge.ours.driver": "true", "merge.renormalize": "false", "user.name": "Dev",
	} {
		if got := gitconfig.Last(effective, key); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
	if len(Filters(config)) != 2 {
		t.Error(Filters(config))
	}
}
