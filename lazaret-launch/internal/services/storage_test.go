package services

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/services/roster"
)

func TestWhatAnEarlierReleaseKeptIsStillMounted(t *testing.T) {
	store := own.Of(t.TempDir(), "project", "box")
	for _, name := range []string{"db/data/named", "db/data/bound"} {
		if _, err := store.MakeService(name, func(dir string) error { return os.WriteFile(dir+"/rows", nil, 0o644) }); err != nil {
			t.Fatal(err)
		}
	}
	from := image.Image{Layers: []string{t.TempDir()}}
	for range 2 {
		g := Group{Config: Config{Store: store}, services: []*service{
			{Spec: Spec{plan.Service{Name: "backup", Mounts: []plan.ServiceMount{{Volume: "v", Target: "/other"}}}, from}},
			{Spec: Spec{plan.Service{Name: "db", Mounts: []plan.ServiceMount{
				{Volume: "v", Target: "/named"}, {Source: "data", Target: "/bound"},
			}}, from}},
		}}
		if err := g.makeStorage(t.Context()); err != nil {
			t.Fatal(err)
		}
		mounts := slices.Concat(g.services[0].mounts, g.services[1].mounts)
		if len(mounts) != 3 || slices.ContainsFunc(mounts, func(m plan.Mount) bool { return !exists(filepath.Join(m.Source, "rows")) }) {
			t.Errorf("%+v", mounts)
		}
	}
	if got := roster.Stored(store); !slices.Equal(got, []string{"backup", "db"}) {
		t.Error(got)
	}
}
