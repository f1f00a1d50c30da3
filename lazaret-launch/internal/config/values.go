package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/policy/command"
	"lazaret/policy/subpath"
)

const (
	lower   = "abcdefghijklmnopqrstuvwxyz"
	letters = lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
	// fromHost starts a value that is read from the host's environment.
	fromHost = "env:"
)

func madeOf(text, alphabet string) bool { return text != "" && strings.Trim(text, alphabet) == "" }

func choice(valid ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if slices.Contains(valid, text) {
			return text, nil
		}
		cause := escape.Quote(text) + " is not a valid choice"
		if near, plausible := nearest(text, valid); plausible {
			cause += fmt.Sprintf("; did you mean %q?", near)
		}
		return "", fail.New(cause, "choose one of "+strings.Join(valid, ", "))
	}
}

func parsePrefixRule(text string) (string, error) {
	_, err := command.ParseRule(text, false)
	return text, err
}

func parseExactRule(text string) (string, error) {
	_, err := command.ParseRule(text, true)
	return text, err
}

func readTimeout(v value) time.Duration {
	const hint = `write a number with its unit, in quotes: "90s", "10m" or "1h30m"`
	if _, ok := v.raw.(string); !ok {
		v.wrongType("a string", hint)
		return 0
	}
	return one(v, func(text string) (time.Duration, error) {
		if timeout, err := time.ParseDuration(text); err == nil && timeout > 0 {
			return timeout, nil
		}
		return 0, fail.New(escape.Quote(text)+" is not a length of time above zero", hint)
	})
}

func checkVariableName(name string) error {
	if !madeOf(name, letters+digits+"_") || madeOf(name[:1], digits) {
		return fail.New(escape.Quote(name)+" is not a variable's name",
			"use letters, digits and _, and do not start with a digit")
	}
	return nil
}

func parseTemplate(text string) (string, error) { return text, checkTokens(text, false) }

func parseVariable(text string) (string, error) {
	if name, ok := strings.CutPrefix(text, fromHost); ok {
		return text, checkVariableName(name)
	}
	return parseTemplate(text)
}

func parseImage(text string) (string, error) {
	name := expander{profileName: "profile"}.text(text)
	if err := checkTokens(text, true); err != nil {
		return "", err
	}
	if strings.Contains(text, "_dir}") || !validImage(name) {
		return "", fail.New(escape.Quote(text)+" is not an image's name",
			`write "host", or a name such as "registry.example.com/team/image:1.2"`)
	}
	return text, nil
}

// validImage keeps out flags, and Podman's transports (dir:/path), which would read the host's files.
func validImage(name string) bool {
	transport, _, _ := strings.Cut(name, ":")
	transports := []string{"dir", "oci", "sif", "tarball", "docker-daemon", "containers-storage"}
	if strings.Contains(name, ":/") || strings.Contains(name, "..") || strings.HasSuffix(transport, "-archive") ||
		transport != name && slices.Contains(transports, transport) {
		return false
	}
	repository, _, _ := strings.Cut(path.Base(name), ":")
	return madeOf(name, letters+digits+"._-/:@") && madeOf(name[:1], letters+digits) &&
		madeOf(name[len(name)-1:], letters+digits+"_") && repository == strings.ToLower(repository)
}

// ParseBase checks the name of the image that an agent's image is built on.
func ParseBase(text string) (string, error) {
	if text == plan.HostImage || !validImage(text) {
		return "", fail.New(escape.Quote(text)+" is not an image to build on",
			"name a Debian-based OCI image, such as "+defaultBase)
	}
	return text, nil
}

func parsePackage(text string) (string, error) {
	name, scoped := strings.CutPrefix(text, "@")
	if !madeOf(name, lower+digits+"._-/") || !madeOf(name[:1], lower+digits) ||
		scoped != (strings.Count(name, "/") == 1) {
		return "", fail.New(escape.Quote(text)+" is not an npm package's name",
			`write "name" or "@scope/name", and give the version separately`)
	}
	return text, nil
}

// ParseVersion checks an npm version or tag.
func ParseVersion(text string) (string, error) {
	if !madeOf(text, letters+digits+".+-") || !madeOf(text[:1], letters+digits) {
		return "", fail.New(escape.Quote(text)+" is not a version",
			`write one such as "1.2.3", or a tag such as "latest"`)
	}
	return text, nil
}

func checkPath(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return fail.New("the path is empty", "write a path, or remove the entry")
	case strings.TrimSpace(text) != text:
		return fail.New(escape.Quote(text)+" starts or ends with white space",
			"remove it, or end the path with / if it is meant")
	case text[0] == '~' && text != "~" && text[1] != '/':
		return fail.New(escape.Quote(text)+": only ~ and ~/ are expanded", "write that user's directory in full")
	case text[0] == '$':
		return fail.New(escape.Quote(text)+": variables are not expanded in a path",
			"start the path with ~ for your home directory; "+tokenHint)
	}
	if err := checkTokens(text, true); err != nil {
		return err
	}
	return checkNoDotDot(text)
}

func parseHostPath(text string) (string, error) { return text, checkPath(text) }

// parseOwnDir reads the place of a directory that Lazaret keeps to itself.
func parseOwnDir(text string) (string, error) {
	if err := checkPath(text); err != nil {
		return "", err
	}
	if strings.Contains(text, "{workspace_dir}") || strings.Contains(text, "{profile_dir}") {
		return "", fail.New(escape.Quote(text)+" lies where a sandbox can write",
			"choose a directory outside every project and profile")
	}
	if text[0] != '/' && text[0] != '~' {
		return "", fail.New(escape.Quote(text)+" is not an absolute path", "start it with / or ~/")
	}
	return text, nil
}

func parseDataRoot(text string) (string, error) {
	if strings.Contains(text, "{profile_") {
		return "", fail.New("all profiles share the storage root, so it cannot depend on one",
			"remove the token: each profile gets its own directory beneath")
	}
	return parseOwnDir(text)
}

// parseTarget reads a path inside the sandbox, where ~ is the sandbox's home directory.
func parseTarget(text string) (string, error) {
	if err := checkPath(text); err != nil {
		return "", err
	}
	if text[0] == '~' {
		text = plan.Home + text[1:]
	}
	if text[0] != '/' && !strings.HasPrefix(text, "{workspace_dir}") && !strings.HasPrefix(text, "{profile_dir}") {
		return "", fail.New(escape.Quote(text)+" is not an absolute path", "start it with /")
	}
	return path.Clean(text), checkTarget(path.Clean(text))
}

// checkTarget refuses a mount that would hide, or land in, what Lazaret and the runtime provide.
func checkTarget(target string) error {
	if target == "/" {
		return fail.New("nothing can be mounted over /", "choose a directory beneath it")
	}
	reservedPaths := []string{plan.RunDir, "/var" + plan.RunDir, plan.Workspace + "/.git", "/proc", "/sys", "/dev"}
	for _, reserved := range reservedPaths {
		if subpath.Within(target, reserved) || target == "/run" && reserved == plan.RunDir {
			return fail.New(fmt.Sprintf("%s overlaps %s, which Lazaret sets up itself", target, reserved),
				"choose another path inside the sandbox")
		}
	}
	return nil
}

func parsePersistent(text string) (string, error) {
	dir, err := parseTarget(text)
	switch {
	case err != nil:
	case strings.Contains(dir, "_dir}"):
		err = fail.New(escape.Quote(text)+" names a directory of the host",
			"list paths inside the sandbox, such as /usr; a host directory is a volume")
	case subpath.Within(dir, plan.Workspace):
		err = fail.New(dir+" is in the workspace, which is kept anyway",
			"remove the entry; to keep a directory out of the project, mount a volume from {profile_dir} there")
	}
	return dir, err
}

func parseHostname(text string) (string, error) {
	if !madeOf(text, letters+digits+"-") || len(text) > maxHostname || text[0] == '-' {
		return "", fail.New(escape.Quote(text)+" is not a host name", "use up to 63 letters, digits and inner hyphens")
	}
	return text, nil
}
