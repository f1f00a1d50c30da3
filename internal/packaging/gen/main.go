//go:build packaging

// Command gen writes the manual pages, shell completions and licence notices that are installed with the binaries.
// It takes flags and verbs from each binary's --help, so that they cannot fall out of step. The build tag keeps it
// out of `go install ./...`. Run it from the top of the checkout:
//
//	gen VERSION BIN_DIR SHARE_DIR PROGRAM...
package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// program is a binary, or one of its verbs.
type program struct {
	name  string
	help  []block
	verbs []program
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: gen VERSION BIN_DIR SHARE_DIR PROGRAM...")
	}
	version, bin, share, names := os.Args[1], os.Args[2], os.Args[3], os.Args[4:]
	for _, name := range names {
		path := filepath.Join(bin, name)
		p := program{name: name, help: parseHelp(output(path, "--help"))}
		for _, row := range itemsOf(p.help, block.isCommands) {
			if row.term != "help" {
				p.verbs = append(p.verbs, program{name: row.term, help: parseHelp(output(path, row.term, "--help"))})
			}
		}
		write(share, "man/man1/"+name+".1", manPage(p, version, read("internal/packaging/man/"+name+".roff")))
		for shell, file := range map[string]string{
			"bash": "bash-completion/completions/" + name,
			"zsh":  "zsh/site-functions/_" + name,
			"fish": "fish/vendor_completions.d/" + name + ".fish",
		} {
			if len(p.verbs) > 0 {
				write(share, file, output(path, "completion", shell))
			} else {
				write(share, file, completionScript(p, shell))
			}
		}
	}
	write(share, "doc/lazaret/THIRD-PARTY", notices())
}

// notices gathers the licences of all the code that the binaries and runsc link.
func notices() string {
	const eachModule = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\n{{end}}{{end}}"
	mains := output("go", "list", "-f", `{{if eq .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	args := append([]string{"list", "-deps", "-f", eachModule}, strings.Fields(mains)...)
	linked := output("go", args...)
	linked += output("go", "-C", "internal/packaging/runsc", "list", "-deps", "-f", eachModule, "tool")
	modules := slices.Compact(slices.Sorted(strings.Lines(linked)))
	modules = append(modules, "The Go standard library\t"+output("go", "env", "GOROOT"))
	var text strings.Builder
	for _, line := range modules {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), "\t")
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name := strings.ToUpper(entry.Name())
			isNotice := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
			if !entry.IsDir() && slices.ContainsFunc([]string{"LICEN", "COPYING", "NOTICE"}, isNotice) {
				license := read(filepath.Join(dir, entry.Name()))
				text.WriteString("==== " + module + ": " + entry.Name() + "\n\n" + license + "\n")
			}
		}
	}
	return text.String()
}

func output(name string, args ...string) string {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		log.Fatalf("%s: %v", cmd, err)
	}
	return string(out)
}

func read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	return string(data)
}

func write(dir, name, content string) {
	path := filepath.Join(dir, name)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
