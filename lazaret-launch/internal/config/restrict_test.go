package config

import (
	"path/filepath"
	"slices"
	"testing"

	"lazaret/internal/state/trust"
)

func TestAFileThatIsLeftOutRestrictsButGrantsNothing(t *testing.T) {
	h := newHost(t)
	c, err := layered(h, `escalation.auto_approve = ["date", "id"]
		profiles.shell = { egress = "default", hide = ["*.pem", "!public.pem"], reveal = [".env.test"] }`)
	must(t, err)
	must(t, trust.Trusted(h.Dirs.State).Put(filepath.Join(h.Project.Root, ProjectFile), []byte(`
		escalation.auto_approve = ["date", "uname"]
		network.default_deny = ["...", "203.0.113.0/24"]
		project = { hide = ["keys/", "!a.pem"], reveal = [".env"], copy = [".env"], allow_domains = ["example.com"] }
		profiles.shell = { egress = "listed", workspace = "branch", reveal = [], host_ports = [22] }`)))
	before, err := c.Plan(h, "shell")
	must(t, err)
	must(t, c.KeepRestrictions(h, c.Clone(), File{}))
	p, err := c.Plan(h, "shell")
	must(t, err)
	equal(t, p.Hide, []string{"*.pem", "!public.pem", "keys/"})
	equal(t, p.Escalation.Prefix, []string{"date"})
	equal(t, []any{p.Branch, p.Egress.Mode}, []any{true, "listed"})
	equal(t, len(p.Egress.DefaultDeny), len(before.Egress.DefaultDeny)+1)
	equal(t, len(p.Reveal)+len(p.Copy)+len(p.Egress.HostPorts), 0)
	equal(t, slices.Contains(p.Egress.Domains, "example.com"), false)
}

func TestWhatALeftOutFileWithdrewStaysWithdrawn(t *testing.T) {
	for _, hides := range []string{`profiles.claude.hide = ["*.pem"]`, `project.hide = ["*.pem"]`} {
		h := newHost(t)
		c, err := layered(h, `[profiles.claude]
			hide = ["*.pem", "!public.pem"]
			secrets.NPM = { from = "env:HOST_VALUE", domains = ["GET npm.example.com"], setup = true }`)
		must(t, err)
		must(t, trust.Trusted(h.Dirs.State).Put(filepath.Join(h.Project.Root, ProjectFile), []byte(hides+`
			profiles.claude.login = ""
			profiles.claude.secrets.NPM.setup = false`)))
		gives := func() []bool {
			p, err := c.Plan(h, "claude")
			must(t, err)
			return []bool{p.Hide[len(p.Hide)-1] != "*.pem", p.Login != "", p.Egress.Secrets[0].Setup}
		}
		equal(t, gives(), []bool{true, true, true})
		must(t, c.KeepRestrictions(h, c.Clone(), File{}))
		equal(t, gives(), []bool{false, false, false})
	}
}
