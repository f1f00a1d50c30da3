// Package testfiles says which changes could make a project's tests pass without making the project work.
// It goes by names, so it can miss some. It only decides what is pointed out beside a verdict.
package testfiles

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	testDir  = regexp.MustCompile(`(?i)(^|/)(tests?|specs?|e2e|testdata|testing|fixtures|__(tests|mocks|snapshots)__)/`)
	testName = regexp.MustCompile(`^tests?[_.-]|[_.-](tests?|specs?)\.|\w(Tests?|Spec|IT)\.|\.(snap|bats|t)$`)
)

// settings are patterns for the names of files that say which tests run, and how.
var settings = strings.Fields(`lazaret.toml Makefile makefile GNUmakefile justfile Justfile Taskfile.y*ml CMakeLists.txt
	conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py setup.cfg pyproject.toml sitecustomize.py
	package.json .npmrc jest.config.* jest.setup.* vitest.* vite.config.* .mocharc* karma.conf.* playwright.config.*
	cypress.config.* deno.json* bunfig.toml Cargo.toml nextest.toml go.work Rakefile .rspec pom.xml build.gradle*
	gradlew mvnw phpunit.xml* composer.json mix.exs`)

// Affects reports whether a change to the file at name bears on what command tests. A new test does not.
func Affects(name string, isNew bool, command string) bool {
	base := path.Base(name)
	isSetting := slices.ContainsFunc(settings, func(pattern string) bool {
		matches, _ := path.Match(pattern, base) // the patterns are valid
		return matches
	})
	if isSetting || isNamed(name, command) {
		return true
	}
	return !isNew && (testDir.MatchString(name) || testName.MatchString(base))
}

func isNamed(name, command string) bool {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|<>()", r) })
	return slices.ContainsFunc(words, func(word string) bool { return path.Clean(word) == name })
}
