package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

var scopes = []string{plan.ScopeSandbox, plan.ScopeProfile, plan.ScopeProject}

// apply lays one layer's table over p, and reports whether it held no mistake.
func (p *profile) apply(v value) bool {
	image := p.image
	valid := keys{
		"extends":         func(value) {}, // read before the table is applied
		"image":           func(v value) { p.image, p.imageFile = one(v, parseImage), v.doc.path },
		"hostname":        func(v value) { p.hostname = one(v, parseHostname) },
		"sandbox_files":   func(v value) { p.sandboxFiles = union(list(v, p.sandboxFiles, parseSandboxFile)) },
		"build":           p.applyBuild,
		"command":         func(v value) { p.command = readCommand(v, p.command) },
		"task_args":       func(v value) { p.taskArgs = readTaskArgs(v, p.taskArgs) },
		"follow_up_args":  func(v value) { p.followUpArgs = readTaskArgs(v, p.followUpArgs) },
		"workspace":       func(v value) { p.workspace = one(v, choice("in-place", "branch")) },
		"persistent_dirs": func(v value) { p.persistent = union(list(v, p.persistent, parsePersistent)) },
		"scope":           func(v value) { p.scope = one(v, choice(scopes...)) },
		"limits":          p.applyLimits,
		"egress":          func(v value) { p.egress = one(v, choice(egress.Modes()...)) },
		"allow_egress":    func(v value) { p.allow = list(v, p.allow, egress.ParseAddressRule) },
		"login":           func(v value) { p.login = one(v, parseLogin) },
		"secrets":         func(secrets value) { p.applySecrets(secrets, v.child("env")) },
		"files":           func(v value) { v.entries(p.applyFile) },
		"volumes":         func(v value) { p.volumes = splice(v, p.volumes, readVolume) },
	}
	sound := v.table(p.withKeys(valid))
	for name := range p.env { // a variable has one source, and a secret of this layer has withdrawn its own
		delete(p.secrets, name)
	}
	if p.image != image && !v.has("build") {
		p.build = nil // the user's own image must not be overwritten by the inherited recipe
	}
	return sound
}

func (p *profile) applyBuild(v value) {
	build := *cmp.Or(p.build, &plan.Build{Base: defaultBase, Version: "latest"})
	sound := v.table(keys{
		"base":    func(v value) { build.Base = one(v, ParseBase) },
		"package": func(v value) { build.Package = one(v, parsePackage) },
		"version": func(v value) { build.Version = one(v, ParseVersion) },
	})
	if sound && build.Package == "" {
		v.refuse("package is missing", "name the npm package to install")
	}
	p.build = &build
}

func (p *profile) applyFile(name string, v value) {
	if !madeOf(name, letters+digits+"._-") || name[0] == '.' || len(name) > maxFileName {
		v.refuse("not a plain file name", "use letters, digits, _, - and inner dots")
	} else if _, dotted := v.raw.(map[string]any); dotted {
		v.wrongType("a string", `put a name with a dot in quotes: "settings.json" = '...'`)
	} else {
		p.files[name], _ = v.text()
	}
}

func readCommand(v value, beneath []string) []string {
	if _, single := v.raw.(string); single {
		v.wrongType("an array", `no shell splits it: write ["program", "argument"]`)
		return nil
	}
	var command []string
	if elements, _ := v.raw.([]any); len(beneath) == 0 && len(elements) > 0 && elements[0] != inherited {
		// There is no command to stand for, so "..." is an argument like any other.
		command = mapped(v.elements(), func(element value) string { return one(element, parseTemplate) })
	} else {
		command = list(v, beneath, parseTemplate)
	}
	if len(command) > 0 && v.elements()[0].raw == "" {
		v.refuse("the program's name is empty", "name a program, or write [] for the image's own command")
	}
	return command
}

func readTaskArgs(v value, beneath []string) []string {
	before := len(v.doc.problems)
	args := list(v, beneath, parseTemplate)
	passesText := slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, plan.TaskToken) })
	if !passesText && len(args) > 0 && len(v.doc.problems) == before {
		v.refuse("no argument holds "+plan.TaskToken+", so the task's text would be lost",
			`write, for example, ["-p", "{task}"]`)
	}
	return args
}

func (p *profile) applyLimits(v value) {
	v.table(keys{
		"memory":    func(v value) { p.limits.Memory = one(v.asText(), parseMemory) },
		"cpus":      func(v value) { p.limits.CPUs = one(v.asText(), parseCPUs) },
		"processes": func(v value) { p.limits.Processes = one(v.asText(), parseProcesses) },
		"disk_reserve": func(v value) {
			reserve := one(v.asText(), parseSize)
			p.limits.DiskReserve = &reserve
		},
	})
}

func readVolume(v value) (vol volume) {
	const form = `write { host = "~/data", container = "/data", mode = "ro" }`
	if _, short := v.raw.(string); short {
		v.wrongType("a table", form)
		return vol
	}
	sound := v.table(keys{
		"host":      func(v value) { vol.host = setting{one(v, parseHostPath), v.place} },
		"container": func(v value) { vol.container = setting{one(v, parseTarget), v.place} },
		"mode":      vol.readMode,
	})
	if sound && (vol.host.text == "" || vol.container.text == "") {
		v.refuse("a volume needs both host and container", form)
	}
	return vol
}

func (vol *volume) readMode(v value) {
	mode, _ := v.text()
	access := ""
	for option := range strings.SplitSeq(mode, ",") {
		switch option = strings.TrimSpace(option); {
		case option == "":
		case (option == "ro" || option == "rw") && cmp.Or(access, option) == option:
			access = option
		case (option == "z" || option == "Z") && cmp.Or(vol.relabel, option) == option:
			vol.relabel = option
		default:
			v.refuse(fmt.Sprintf("%q is not a valid mode", mode),
				`use ro or rw, z or Z, or one of each pair, such as "ro,z"`)
			return
		}
	}
	vol.readOnly = access == "ro"
}
