package workspace

import (
	"fmt"
	"path"
	"slices"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
)

// placeViews says where each view's changes are kept. They last until the sandbox is discarded.
func (w *Workspace) placeViews(names []string) (map[string]string, error) {
	if len(names) == 0 {
		return nil, nil //nolint:nilnil // no views
	}
	places := map[string]string{}
	for _, name := range names {
		places[name] = w.own.View(path.Join(plan.Workspace, name))
	}
	return places, w.own.Open()
}

// viewLines says where the sandbox has changed a view, and how to get the result.
func (w *Workspace) viewLines() []string {
	if w.save == nil || !w.ran || w.Purpose != plan.ForAgent {
		return nil
	}
	names := plan.InWorkspace(w.own.ChangedViews())
	names = slices.DeleteFunc(names, func(name string) bool { return !w.save.Shields.Covers(name) })
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the sandbox changed only its own view of %s; yours is as it was\n"+
		"to get the result, or a part of it: lazaret-launch cp %s:%s TARGET",
		nameSome(names), w.Name, escape.Text(names[0]))}
}
