package dockerfile

import (
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/fail"
)

// rewritten reads text twice, as a launch does. Each image has the variable FROM_IMAGE, and each pattern matches
// something unless it starts with "none".
func rewritten(text string, o Options) (*Recipe, string, error) {
	r, err := Parse("Dockerfile", text, o)
	if err != nil {
		return nil, "", err
	}
	o.Bases = map[string]Base{}
	for i, name := range r.Images {
		base := Base{ID: "id" + string(rune('a'+i%26)), Env: []string{"PATH=/bin", "FROM_IMAGE=image"}}
		if triggers, has := strings.CutPrefix(name, "onbuild:"); has {
			base.Triggers = []string{strings.ReplaceAll(triggers, "_", " ")}
		}
		o.Bases[name] = base
	}
	if r, err = Parse("Dockerfile", text, o); err != nil {
		return nil, "", err
	}
	return r, r.Text(func(pattern string) (string, bool) {
		if strings.HasPrefix(pattern, "none") {
			return "", false
		}
		return "some", strings.HasPrefix(pattern, "odd")
	}), nil
}

const twoStages = `# syntax=docker/dockerfile:1
ARG TAG=1 REGISTRY
FROM --platform=$BUILDPLATFORM ${REGISTRY:-example.com}/go:${TAG} AS Tools
ARG TAG
ARG TARGETARCH
ENV DIR="my dir" OTHER=$PATH
WORKDIR /$DIR
RUN --mount=type=cache,target=/root/.cache --network=host make \
  # a comment inside

  all
FROM example.com/unused
COPY ${UNUSED:?} /
from scratch as last
copy --link --from=tools --chown="1:2" /out $HOME/
COPY --from=example.com/uv /uv /bin/
ENV DIR my dir
COPY ["$DIR/a", "/b*", "none*", "./"]
COPY none* '$a' .
ADD https://example.com/x.tar.gz /
RUN --mount=source=go.mod,target=go.mod --mount=type=secret,id=token true
ONBUILD ADD git@example.com:x /
ENTRYPOINT ["x"]
`

func TestRewrite(t *testing.T) {
	r, got, err := rewritten(twoStages, Options{Args: map[string]string{"TAG": `2$"`}, Service: true})
	if err != nil {
		t.Fatal(err)
	}
	want := `FROM ida AS stage0
WORKDIR "/my dir"
RUN make   all
FROM scratch AS stage1
COPY --from=stage0 --chown=1:2 ["/out","/"]
COPY --from=idb ["/uv","/bin/"]
COPY ["my dir/a","b*","/"]
COPY ["\\$a","/"]
ADD ["https://example.com/x.tar.gz","/"]
RUN true
ENV "DIR"="my dir" "PATH"="` + defaultPath + `"
CMD []
ENTRYPOINT ["x"]
`
	var readable string
	for line := range strings.Lines(got) {
		readable += Readable(strings.TrimSpace(line)) + "\n"
	}
	if readable != want || !strings.Contains(got, `COPY ["project/my dir/a","project/b*","/"]`) {
		t.Errorf("got\n%s\nwant\n%s", readable, want)
	}
	got = strings.Join(slices.Concat(r.Images, r.Sources, r.Skipped, r.Commands), "|")
	if want := `example.com/go:2$"|example.com/uv|my dir/a|b*|none*|none*|$a|go.mod|RUN --network=host (line 8)|` +
		`RUN --mount=type=secret (line 21)|RUN make   all|ADD https://example.com/x.tar.gz|RUN true|ENTRYPOINT ["x"]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	r, got, err = rewritten(twoStages, Options{Target: "tools"})
	if err != nil || len(r.stages) != 1 || r.Images[0] != "example.com/go:1" || !strings.Contains(got, "TARGETARCH="+runtime.GOARCH) {
		t.Errorf("the target: %s, %v", got, err)
	}
}

func TestAValueOfTheImageIsNoMistakeBeforeItIsKnown(t *testing.T) {
	if _, got, err := rewritten("FROM a\nENV A=${FROM_IMAGE:?}\nCOPY $A /", Options{}); !strings.Contains(got, "project/image") {
		t.Errorf("%s, %v", got, err)
	}
}

func TestTriggersPassThroughTheReader(t *testing.T) {
	_, got, err := rewritten("FROM onbuild:COPY_a_/ AS one\nONBUILD RUN two\nFROM one AS two\nFROM two", Options{})
	if strings.Count(got, "project/a") != 1 || strings.Count(got, `"two"`) != 1 || strings.Contains(got, "ONBUILD") {
		t.Errorf("%s, %v", got, err)
	}
	for trigger, cause := range map[string]string{
		"ADD_git@a:b_/": "cannot fetch", "COPY_--from=oci:/a_/_/": "not among those that you were shown", "FROM_a": "cannot be read",
	} {
		if _, _, err := rewritten("FROM onbuild:"+trigger, Options{}); err == nil || !strings.Contains(err.Error(), cause) ||
			!strings.Contains(err.Error(), "ONBUILD") {
			t.Errorf("%s: %v", trigger, err)
		}
	}
}

func TestWhatIsMountedIsInTheKeyOfTheCache(t *testing.T) {
	files := func(digest string) Files { return func(string) (string, bool) { return digest, false } }
	for _, text := range []string{
		"FROM a\nRUN --mount=target=/a a", "FROM a AS a\nCOPY a /\nFROM a\nRUN --mount=from=a,target=/a a",
		"FROM a\nCOPY --parents a /", "FROM a AS a\nCOPY a /\nFROM a\nCOPY --from=a /* /",
	} {
		r, err := Parse("Dockerfile", text, Options{})
		if err != nil || r.Text(files("one")) == r.Text(files("two")) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestNothingLiesAboveTheContext(t *testing.T) {
	r, got, err := rewritten("FROM a\nCOPY ../x /\nARG U=..\nCOPY a/$U/$U/y /\n"+`RUN --"mount"=source=../..,target=/x true`, Options{})
	if err != nil || !slices.Equal(r.Sources, []string{"x", "y", "."}) || strings.Contains(strings.ReplaceAll(got, "U=..", ""), "..") {
		t.Errorf("%s, %v", got, err)
	}
}

func TestPodmanCopiesOnlyWhatItGetsRight(t *testing.T) {
	for line, byPodman := range map[string]bool{
		"COPY a* /": true, "COPY odd /": true, "COPY --from=b --chmod=644 /a /": true,
		"COPY odd* /": false, "COPY a/**/b /": false, "COPY --from=b /a* /": false, "COPY --chmod=+x a /": false,
	} {
		if _, got, err := rewritten("FROM a\n"+line, Options{}); err != nil || strings.Contains(got, "\nCOPY ") != byPodman {
			t.Errorf("%s: %s, %v", line, got, err)
		}
	}
}

func TestAShellIsShownAmongTheCommands(t *testing.T) {
	r, err := Parse("Dockerfile", "FROM a\nSHELL [\"other\"]\nRUN true\nCMD never", Options{})
	if err != nil || !slices.Equal(r.Commands, []string{`SHELL ["other"]`, "RUN true"}) {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestWhatGVisorKeepsOutOfAnImageIsNamed(t *testing.T) {
	const text = "FROM a\nRUN setcap cap_net_bind_service=+ep a\nRUN setcap CAP_NET_BIND_SERVICE,CAP_CHOWN=+ep a\nRUN mkfifo a"
	r, err := Parse("Dockerfile", text, Options{})
	if err != nil || !slices.Equal(r.Skipped, []string{"RUN setcap (line 3)", "RUN mkfifo, beyond its step (line 4)"}) {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestWhatWouldReachTheHostIsRefused(t *testing.T) {
	for line, cause := range map[string]string{
		"ADD git@example.com:a/b /":           "cannot fetch",
		"ARG U=ssh://example.com/a\nADD $U /": "cannot fetch",
		"COPY https://example.com/a /":        "cannot fetch",
		"RUN --mount=type=cache true":         "needs a target",
		"RUN --mount=target=/x,bogus true":    "no option",
		"RUN --bogus true":                    "no flag",
		"COPY --chown='a --from=oci:/x' a /":  "no owner",
		"ADD --from=a x /":                    "no flag",
		"ENV A=1 B":                           "cannot set",
		"ONBUILD ONBUILD RUN a":               "cannot follow",
		"COPY --from=0 a /":                   "no earlier stage",
		"COPY a":                              "source and a destination",
		"COPY [a /":                           "not a valid pattern",
		"USER a\rFROM oci:/x":                 "several lines",
		"RUN <<EOF":                           "no line closes",
		"INCLUDE x":                           "not an instruction",
		"FROM $UNSET":                         "is empty",
		"FROM ${A:?needed}":                   "needed",
		"FROM ${A:0:1}":                       "not one of Docker's",
		"FROM " + strings.Repeat("${A:-", 99): "nested",
		"ENV A=" + strings.Repeat("x", 20000) + "\nENV A=$A$A": "grows beyond",
	} {
		_, _, err := rewritten("FROM a\n"+line, Options{})
		at := "Dockerfile:" + string(rune('2'+strings.Count(line, "\n"))) + ": "
		if err == nil || !strings.HasPrefix(err.Error(), at) || !strings.Contains(err.Error()+fail.HintOf(err), cause) {
			t.Errorf("%.60s: got %v, want %s%s", line, err, at, cause)
		}
	}
	for _, text := range []string{"", "RUN x", "# escape=a\nFROM a"} {
		if _, err := Parse("Dockerfile", text, Options{}); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// FuzzParse checks that whatever is accepted comes out as lines of the safe forms alone.
func FuzzParse(f *testing.F) {
	f.Add(twoStages)
	f.Add("FROM a\nRUN <<E\nx\nE\nCOPY <<E /x\n${A:-b}\nE\nRUN \u00a0--mount=from=a x\nRUN -x")
	f.Add("FROM a\nCOPY --parents --exclude=a --chmod=+x b/./c /\nADD --unpack http://a/b /\nADD http://a/b.git#c:d /\nRUN --mount=from=b,dst=c d")
	const origin, word = `(id[a-z]|stage\d+|scratch)`, `"([^"\\$]|\\["\\$])*"`
	safe := regexp.MustCompile(`^(FROM ` + origin + ` AS stage\d+|(USER|WORKDIR) (0:0|` + word + `)|ENV( ` + word + `=` + word + `)+|` +
		`LABEL devcontainer.metadata=` + word + `|RUN (--mount=type=bind,from=` + origin + `,target=/dev/lazaret/from-\d+ )*\["--step",.*\]|` +
		`(COPY|ADD) (--from=` + origin + ` )?(--ch\w+=[^\s"'\\$]* )*\[".*"\])$`)
	f.Fuzz(func(t *testing.T, text string) {
		r, written, err := rewritten(text, Options{})
		if err != nil {
			return
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(written, "\n"), "\n") {
			if !safe.MatchString(line) || strings.HasSuffix(line, `\`) || strings.Contains(line, "\r") {
				t.Errorf("wrote %q", line)
			}
		}
		for _, source := range r.Sources {
			if !filepath.IsLocal(source) {
				t.Errorf("reads %q", source)
			}
		}
	})
}
