package survey

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// stack is how one language's dependencies are installed and its tests run. Its paths and commands start at a folder.
type stack struct {
	marker   string   // the file that gave it away
	tools    []string // commands that bring its package manager
	setup    string
	test     string   // "" unless the project clearly has one
	inputs   []string // those that exist count, besides marker
	path     []string
	image    string // for a toolchain that the agents' images lack
	pinned   string // an image with another release of one that they have
	programs []string
	packages string // Debian's, for another language's image
}

// languages each look at a folder, and return the zero stack if it holds nothing of theirs.
var languages = []func(folder) stack{node, python, golang, rust, java, ruby}

// userBin is where a set-up puts package managers, since it can write there on any image.
const userBin = "~/.local/bin"

// warm runs a command that the set-up can do without, so that a commit that does not compile can still be mended.
func warm(command string) string { return "{ " + command + " || true; }" }

func unless(condition, command string) string {
	return "{ " + condition + " || { " + command + "; }; }"
}

func golang(f folder) stack {
	s := stack{
		marker: f.first("go.work", "go.mod"), inputs: []string{"go.mod", "go.sum", "*/go.mod", "*/*/go.mod"},
		image: "docker.io/library/golang:1", programs: []string{"go"}, packages: "golang",
	}
	// Go builds what older releases did, and their images are too old for the agents.
	if minor := f.find(s.marker, `(?m)^go 1\.(\d\d)\b`); minor >= "24" {
		s.image += "." + minor
	}
	packages, download := "./...", "go mod download && "
	if s.marker == "go.work" { // there it would add to go.work.sum, and every task would start with that change
		packages, download = `$(go list -m -f '{{.Dir}}/...')`, ""
	}
	// This runs no test, but fills the cache of vet too, which go test runs on every dependency.
	s.setup = download + warm("go test -exec true "+packages+" >/dev/null")
	s.test = "go test " + packages
	return s
}

func rust(f folder) stack {
	return stack{
		marker: f.first("Cargo.toml"), inputs: []string{"Cargo.lock", "rust-toolchain", "rust-toolchain.toml"},
		setup: "cargo fetch && " + warm("cargo test --workspace --no-run"), test: "cargo test --workspace",
		image: "docker.io/library/rust:1", programs: []string{"cargo"}, packages: "cargo",
	}
}

func ruby(f folder) stack {
	s := stack{
		marker: f.first("Gemfile.lock"), inputs: []string{"Gemfile"}, setup: "bundle install",
		image: "docker.io/library/ruby:3", programs: []string{"bundle"}, packages: "bundler ruby-dev",
	}
	// Bundler refuses any other release than the one that a Gemfile names. Older images are too old for the agents.
	const release = `([3-9]\.\d{1,2}\.\d{1,2})\b`
	named := cmp.Or(f.find("Gemfile", `(?m)^ruby ["']`+release), f.find(".ruby-version", `^(?:ruby-)?`+release))
	if named != "" {
		s.image = "docker.io/library/ruby:" + named
	}
	if f.has(".rspec") {
		s.test = "bundle exec rspec"
	}
	return s
}

const gradleWrapper = "gradle/wrapper/gradle-wrapper.properties"

// java names Maven's image for Gradle's wrapper too: it has a JDK and git, and keeps nothing in a volume.
func java(f folder) stack {
	marker := f.first("pom.xml", "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
	release := javaRelease(f, marker)
	s := stack{marker: marker, image: "docker.io/library/maven:3-eclipse-temurin-" + release}
	if marker == "pom.xml" {
		s.inputs, s.programs, s.packages = []string{"*/pom.xml", ".mvn"}, []string{"mvn"}, "maven default-jdk-headless"
		s.setup, s.test = warm("mvn -B -ntp -DskipTests test"), "mvn -B -ntp test"
		return s
	}
	s.inputs = []string{
		"settings.gradle*", "gradle.properties", "gradle/*.toml", gradleWrapper, "*/build.gradle", "*/build.gradle.kts",
	}
	gradle := "sh gradlew"
	s.programs, s.packages = []string{"javac"}, "default-jdk-headless"
	if !f.has("gradlew") {
		gradle, s.image, s.programs = "gradle", "docker.io/library/gradle:jdk"+release, []string{"gradle"}
		s.packages += " gradle"
	}
	s.setup, s.test = warm(gradle+" --no-daemon testClasses"), gradle+" --no-daemon test"
	return s
}

// javaRelease returns the oldest long-term release, from 17, that the project builds with.
func javaRelease(f folder, marker string) string {
	wanted := f.find(marker, `(?:<java\.version>|<(?:maven\.compiler\.)?(?:release|source|target)>|`+
		`JavaLanguageVersion\.of\(|jvmToolchain\(|JavaVersion\.VERSION_)(\d\d)\b`)
	switch gradle := f.find(gradleWrapper, `gradle-(\d)\.`); {
	case gradle != "" && gradle < "7":
		return "11"
	case wanted > "21":
		return "25"
	case wanted != "" && wanted <= "17", gradle == "7":
		return "17"
	}
	return "21"
}

// place rewrites a stack of the folder f for the top of the project.
func (s stack) place(f folder) stack {
	inputs := append([]string{s.marker}, s.inputs...)
	s.marker, s.inputs = path.Join(f.name, s.marker), nil
	for _, name := range inputs {
		if f.has(name) {
			s.inputs = append(s.inputs, path.Join(f.name, name))
		}
	}
	for i, dir := range s.path {
		if dir != userBin {
			s.path[i] = path.Join(f.name, dir)
		}
	}
	if f.name != "." {
		s.setup = "(cd " + f.name + " && " + s.setup + ")"
	}
	if f.name != "." && s.test != "" {
		s.test = "(cd " + f.name + " && " + s.test + ")"
	}
	return s
}

// merge joins the stacks of a project. With ownImage, none of theirs is used.
func merge(stacks []stack, ownImage bool) (all stack) {
	if !ownImage {
		all.image, all.programs = chooseImage(stacks)
	}
	var tools, setups, tests []string
	for _, s := range stacks {
		if all.image != "" && s.packages != "" && s.image != all.image && s.pinned != all.image {
			tools = append(tools, unless("command -v "+s.programs[0]+" >/dev/null",
				"apt-get -q update && apt-get -qy install --no-install-recommends "+s.packages))
		}
		tools = append(tools, s.tools...)
		setups = append(setups, s.setup)
		tests = append(tests, s.test)
		all.inputs = append(all.inputs, s.inputs...)
		all.path = append(all.path, s.path...)
	}
	all.setup = strings.Join(distinct(slices.Concat(tools, setups)), " &&\n")
	all.test = strings.Join(distinct(tests), " && ")
	return all
}

// chooseImage prefers a toolchain that is lacking to another release of one that is not. It also returns the programs
// with which a profile's own image would do, and none would for a release.
func chooseImage(stacks []stack) (image string, programs []string) {
	for _, s := range stacks {
		if s.image != "" {
			return s.image, s.programs
		}
		image = cmp.Or(image, s.pinned)
	}
	return image, nil
}

// distinct leaves out what is empty or repeated.
func distinct(values []string) (kept []string) {
	for _, value := range values {
		if value != "" && !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}
