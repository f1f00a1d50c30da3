package keeper

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/subpath"
)

// hostPathLink returns the path at which init links to the workspace, or "". A private checkout gets none, since the
// host's path names other files. Nor is a link ever put into the user's own directories.
func hostPathLink(p plan.Plan) string {
	if p.Branch || inVolume(p, p.Project) || subpath.Within(p.Project, plan.Workspace) {
		return ""
	}
	return p.Project
}

// addEverydayTools arranges what common tools need to behave as they do on the host.
func addEverydayTools(p plan.Plan, s *stage.Stage, env *environment) error {
	// No hard link leads from the home into the workspace. uv would warn, and pnpm would put its store in the project.
	env.set("UV_LINK_MODE", "copy")
	env.set("pnpm_config_store_dir", pnpmStore(p))
	if slices.Contains(p.SandboxDirs, plan.OwnDir) {
		env.set("HISTFILE", plan.OwnDir+"/shell_history")
	}
	var errs []error
	if needsPnpmSettings(p) {
		errs = append(errs, s.Share(plan.PnpmSettingsName, []byte("store-dir=~/.local/share/pnpm/store\n")))
	}
	if link := hostPathLink(p); link != "" {
		errs = append(errs, s.Share(plan.HostPathName, []byte(link)))
	}
	return errors.Join(errs...)
}

// pnpmStore is never shared: from version 11 its index is an SQLite database.
func pnpmStore(p plan.Plan) string {
	if slices.Contains(p.SandboxDirs, plan.OwnDir) {
		return plan.OwnDir + "/pnpm"
	}
	return "/run/pnpm-store"
}

// needsPnpmSettings is true where an older pnpm may run. That reads only npm's variables, of which npm would warn.
func needsPnpmSettings(p plan.Plan) bool {
	if inVolume(p, plan.Home+"/.config/pnpm/rc") {
		return false
	}
	return p.Build != nil || slices.ContainsFunc([]string{"", p.Subdir}, func(dir string) bool {
		_, err := os.Lstat(filepath.Join(p.Project, dir, "package.json"))
		return err == nil
	})
}

func inVolume(p plan.Plan, path string) bool {
	return slices.ContainsFunc(p.Volumes, func(m plan.Mount) bool { return subpath.Within(path, m.Target) })
}
