package keeper

import (
	"context"
	"errors"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/services"
	"lazaret/policy/egress"
)

// servicesPart runs the project's services beside the sandbox.
type servicesPart struct {
	noSteps
	launch
	listing *listing
	note    func(line string)
	init    func() *console.Init // the sandbox's
	group   *services.Group
}

func newServices(box *sandbox, life *lifecycle) *servicesPart {
	p := &servicesPart{launch: box.launch, listing: life.listing, note: life.console.Note, init: box.init}
	p.group = services.New(services.Config{
		Specs: p.serviceSpecs, SandboxID: p.id, Sandbox: p.name, DataRoot: p.plan.DataRoot,
		Store: p.own, Tools: p.tools, Stage: box.stage, HostPorts: p.plan.Egress.HostPorts,
		AddBasics: p.addBasics, Note: p.note, Ended: p.ended,
	})
	return p
}

func (p *servicesPart) prepare(ctx context.Context) error {
	p.group.Boot(ctx)
	return nil
}

func (p *servicesPart) addBasics(s *stage.Stage, hosts, resolver string) error {
	return errors.Join(
		addClient(p.launch, s),
		s.AddFile(dockerMark, nil),
		s.AddEditableFile("/etc/hosts", []byte(hostsFile(p.launch, hosts))),
		s.AddEditableFile("/etc/resolv.conf", []byte("nameserver "+egress.Resolver.String()+"\n"+resolver)),
	)
}

func (p *servicesPart) ready(ctx context.Context) error { return p.group.Start(ctx, p.init()) }

// ended lets the sandbox go on: its work may not need the service any more.
func (p *servicesPart) ended(service string, cause error) {
	p.note(strings.TrimSpace("warning: " + cause.Error() + "\n" + fail.HintOf(cause)))
	_ = p.listing.update(func(m *manifest.Manifest) { m.Degraded = append(m.Degraded, "service "+service) })
}

// report stops them before the name is given up, so that the next launch is alone with their data.
func (p *servicesPart) report() []string {
	if err := p.group.Stop(); err != nil {
		return []string{"warning: " + err.Error()}
	}
	return nil
}
