package reader

import (
	"testing"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

func TestAnAnswerThatLeadsToTheHostIsRefused(t *testing.T) {
	sound := func() proto.Found {
		return proto.Found{
			Container: &proto.Container{
				Build:    &proto.Build{Dockerfile: "a/Dockerfile", Context: "."},
				Features: []proto.Feature{{ID: "./f", Dir: "f"}}, Links: []plan.Link{{At: "/app", Source: "."}},
			},
			Compose: &plan.Compose{Files: []string{"compose.yaml"}},
			Services: []proto.Service{{Settings: plan.Service{
				Name: "db", Image: "x", Mounts: []plan.ServiceMount{{Source: "db", Target: "/init"}},
			}}},
		}
	}
	question := proto.Environment{Devcontainer: ".devcontainer.json"}
	if !isSound(sound(), question) {
		t.Fatal("the control is refused")
	}
	for what, spoil := range map[string]func(*proto.Found){
		"a context outside":    func(f *proto.Found) { f.Container.Build.Context = "a/../.." },
		"a Dockerfile outside": func(f *proto.Found) { f.Container.Build.Dockerfile = "/etc/passwd" },
		"a feature outside":    func(f *proto.Found) { f.Container.Features[0].Dir = "../f" },
		"a link over the root": func(f *proto.Found) { f.Container.Links[0].At = "/" },
		"no container":         func(f *proto.Found) { f.Container = nil },
		"a source outside":     func(f *proto.Found) { f.Services[0].Settings.Mounts[0].Source = "../db" },
		"a host path":          func(f *proto.Found) { f.Services[0].Settings.Mounts[0].Copy = "/home" },
		"an unclean target":    func(f *proto.Found) { f.Services[0].Settings.Mounts[0].Target = "/a/../run/lazaret" },
		"more processes":       func(f *proto.Found) { f.Services[0].Settings.Ulimits = []plan.Ulimit{{Name: "nproc"}} },
		"an unread build":      func(f *proto.Found) { f.Services[0].Settings.Build = &plan.Toolchain{Context: "/"} },
		"a host variable":      func(f *proto.Found) { f.Services[0].Settings.Env = []plan.Variable{{Name: "A", From: "B"}} },
	} {
		found := sound()
		if spoil(&found); isSound(found, question) {
			t.Errorf("%s was accepted", what)
		}
	}
}
