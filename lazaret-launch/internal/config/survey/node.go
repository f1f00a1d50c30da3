package survey

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// nodePackage is what counts of a package.json. A field of another shape stays empty.
type nodePackage struct {
	Name, Main, PackageManager    string
	Scripts                       struct{ Build, Pretest, Test string }
	Exports, Workspaces           json.RawMessage
	Dependencies, DevDependencies map[string]string
	Engines, Volta                struct{ Node string }
}

func readNodePackage(f folder, name string) (p nodePackage) {
	_ = json.Unmarshal([]byte(f.text(name)), &p)
	return p
}

func (p nodePackage) hasTests() bool {
	return p.Scripts.Test != "" && !strings.Contains(p.Scripts.Test, "no test specified")
}

// needsBuild reports whether one of a workspace's packages imports another's compiled files, which the test script
// does not make.
func (p nodePackage) needsBuild(members []nodePackage) bool {
	if p.Scripts.Build == "" || strings.Contains(p.Scripts.Pretest+" "+p.Scripts.Test, "build") {
		return false
	}
	imported := map[string]string{}
	for _, member := range members {
		maps.Copy(imported, member.Dependencies)
		maps.Copy(imported, member.DevDependencies)
	}
	compiled := regexp.MustCompile(`\b(dist|lib|build|out)/`)
	return slices.ContainsFunc(members, func(member nodePackage) bool {
		return imported[member.Name] != "" && compiled.MatchString(member.Main+" "+string(member.Exports))
	})
}

// nodeManager is a package manager's commands.
type nodeManager struct {
	name, source      string // source is its package on npm, with a version
	install, unlocked string // with and without a lock file
	test, testMembers string
}

func node(f folder) stack {
	if !f.has("package.json") {
		return stack{}
	}
	top := readNodePackage(f, "package.json")
	m, lock := chooseManager(f, top.PackageManager)
	members := workspaceMembers(f, top)
	s := stack{
		marker: cmp.Or(lock, "package.json"), setup: m.install, path: []string{"node_modules/.bin"},
		inputs: append([]string{
			"package.json", ".npmrc", "pnpm-workspace.yaml", ".pnpmfile.cjs", ".yarnrc", ".yarnrc.yml", ".yarn/patches",
			"bunfig.toml", "patches",
		}, members...),
		pinned: nodeImage(f, top), programs: []string{"npm"}, packages: "npm",
	}
	if lock == "" {
		s.setup = m.unlocked
	}
	if m.source != "" {
		isThere := "command -v " + m.name + " >/dev/null"
		if strings.HasPrefix(m.source, "@yarnpkg") { // the first Yarn, which most images have, will not do
			isThere = "yarn --version 2>/dev/null | grep -q '^[2-9]'"
		}
		install := "npm install --global --prefix ~/.local " + m.source
		if m.name == "bun" { // its script puts the program in place, and from version 12 npm runs none unasked
			install += " --allow-scripts=bun"
		}
		s.tools = []string{unless(isThere, install+" && hash -r")}
		s.path = append(s.path, userBin)
	}
	s.test = nodeTest(f, m, top, members)
	return s
}

func nodeTest(f folder, m nodeManager, top nodePackage, patterns []string) string {
	var members []nodePackage
	for _, pattern := range patterns {
		for _, name := range f.glob(pattern) {
			members = append(members, readNodePackage(f, name))
		}
	}
	test := "CI=true " // or some runners would wait for changes
	switch {
	case top.hasTests():
		test += m.test
	case slices.ContainsFunc(members, nodePackage.hasTests):
		test += m.testMembers
	default:
		return ""
	}
	if top.needsBuild(members) {
		return warm(m.name+" run build") + " && " + test // the tests alone decide
	}
	return test
}

// chooseManager goes by the packageManager field, and then by the lock file, which it also returns.
func chooseManager(f folder, field string) (m nodeManager, lock string) {
	var name, version string
	const pinned = `^(npm|pnpm|yarn|bun)@(\d+\.\d+\.\d+(?:-[\w.]+)?)`
	if match := regexp.MustCompile(pinned).FindStringSubmatch(field); match != nil {
		name, version = match[1], match[2]
	}
	for _, known := range [][]string{
		{"pnpm", "pnpm-lock.yaml"}, {"yarn", "yarn.lock"}, {"bun", "bun.lock", "bun.lockb"},
		{"npm", "package-lock.json", "npm-shrinkwrap.json"},
	} {
		if found := f.first(known[1:]...); found != "" && lock == "" && (name == "" || name == known[0]) {
			name, lock = known[0], found
		}
	}
	isLaterYarn := cmp.Or(version, "1.")[:2] != "1." || f.has(".yarnrc.yml") || f.find(lock, `(?m)^(__metadata):`) != ""
	switch {
	case name == "pnpm" || name == "" && f.has("pnpm-workspace.yaml"):
		byLock := map[string]string{"5": "7", "6": "8"}[f.find(lock, `(?m)^lockfileVersion: ['"]?(\d+)`)]
		return nodeManager{"pnpm", "pnpm@" + cmp.Or(version, byLock, "10"),
			"pnpm install --frozen-lockfile", "pnpm install --no-lockfile", "pnpm test", "pnpm --recursive test"}, lock
	case name == "yarn" && isLaterYarn:
		source := "@yarnpkg/cli-dist@" + cmp.Or(version, "4")
		if f.find(".yarnrc.yml", `(?m)^(yarnPath):`) != "" {
			source = "yarn@1" // which hands over to the project's own
		}
		return nodeManager{"yarn", source,
			"yarn install --immutable", "yarn install", "yarn test", "yarn workspaces foreach --all run test"}, lock
	case name == "yarn":
		return nodeManager{"yarn", "yarn@1", "yarn install --frozen-lockfile", "yarn install --no-lockfile",
			"yarn test", "npm test --workspaces --if-present"}, lock
	case name == "bun":
		return nodeManager{"bun", "bun@" + cmp.Or(version, "1"),
			"bun install --frozen-lockfile", "bun install --no-save", "bun run test", "bun run --filter '*' test"}, lock
	}
	return nodeManager{"npm", "", "npm ci", "npm install --no-package-lock",
		"npm test", "npm test --workspaces --if-present"}, lock
}

// workspaceMembers returns patterns for the package.json of each package in a workspace.
func workspaceMembers(f folder, top nodePackage) (members []string) {
	var listed struct{ Packages []string }
	if json.Unmarshal(top.Workspaces, &listed.Packages) != nil {
		_ = json.Unmarshal(top.Workspaces, &listed) // Yarn's other form, or none
	}
	const item = `(?m)(?:^\s*-|[\[,])\s*['"]?([\w@.*/-]+)` // of a list in either of YAML's forms
	list := f.find("pnpm-workspace.yaml", `(?m)^packages:(.*(?:\n(?:[\s#-].*)?)*)`)
	for _, match := range regexp.MustCompile(item).FindAllStringSubmatch(list, maxEntries) {
		listed.Packages = append(listed.Packages, match[1])
	}
	for _, pattern := range listed.Packages {
		for _, depth := range []string{"*", "*/*", "*/*/*"} {
			if member := path.Join(strings.ReplaceAll(pattern, "**", depth), "package.json"); isPlainPath(member) {
				members = append(members, member)
			}
		}
	}
	return distinct(members)
}
