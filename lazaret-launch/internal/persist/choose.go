package persist

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/layers"
	"lazaret/policy/subpath"
)

// isHome picks the directories that hold no part of the system, so that two images may share them.
func isHome(dir string) bool { return subpath.Within(dir, plan.Home, "/home") }

// nameTag stands for an image's name, which outlasts an update of the image.
func nameTag(img image.Image) string {
	sum := sha256.Sum256([]byte(img.Name))
	return fmt.Sprintf("image-%x", sum[:6])
}

// chooseLayers picks whose changes the sandbox gets in each directory.
func (l *Lease) chooseLayers(others users) {
	p, r := l.profile, l.request
	owners := map[layers.Owner]string{layers.Project: r.ProjectKey, layers.Image: nameTag(r.Image)}
	launch := layers.Launch{ProjectScope: r.ProjectScope, ProjectImage: r.ProjectImage}
	onAnotherImage := func(u user) bool { return u.imageTag != "" && u.imageTag != nameTag(r.Image) }
	for _, dir := range slices.DeleteFunc(slices.Clone(r.Dirs), isHome) {
		common := p.layer("", dir)
		fits := common.imageID() == imageID(r.Image)
		launch.ProfileFitsImage = launch.ProfileFitsImage || fits
		launch.ProfileIsTaken = launch.ProfileIsTaken || !fits && slices.ContainsFunc(others.of(common), onAnotherImage)
		launch.ProjectHasLayers = launch.ProjectHasLayers || p.layer(owners[layers.Project], dir).exists()
		launch.ImageHasLayers = launch.ImageHasLayers || p.layer(owners[layers.Image], dir).exists()
	}
	if layers.OwnerOf(false, launch) == layers.Image && !launch.ImageHasLayers {
		l.Notes = append(l.Notes, "the profile's installed tools are in use over another image, so from now on "+
			r.Image.Name+" keeps tools of its own; the home directory is still shared")
	}
	system, home := owners[layers.OwnerOf(false, launch)], owners[layers.OwnerOf(true, launch)]
	ownerOf := map[string]string{}
	if system != home && slices.Contains(r.Dirs, plan.Home) {
		tools := l.toolsIn(l.image.Find(plan.Home))
		for _, dir := range tools[:min(len(tools), maxToolDirs)] {
			ownerOf[dir] = system
		}
	}
	for _, dir := range r.Dirs {
		ownerOf[dir] = system
		if isHome(dir) {
			ownerOf[dir] = home
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(ownerOf)) {
		if y := p.layer(ownerOf[dir], dir); !y.keptBy(holder(l.layers, dir)) {
			l.layers = append(l.layers, y)
		}
	}
}

// commonDirs hold the logins and settings of many programs.
var commonDirs = []string{"/root/.cache", "/root/.config", "/root/.local", "/root/.local/share", "/root/.local/state"}

// toolsIn lists what the image has installed in the home, such as /root/.cargo. The shared home may be lying over
// another image, so these need layers of their own. A folder that holds state of the agent's holds its login too.
func (l *Lease) toolsIn(dir layertree.Node) (tools []string) {
	r := l.request
	mounted := slices.Concat(r.OwnDirs, r.OwnFiles, plan.Targets(r.Volumes))
	children, _ := dir.Children() // the snapshot of the home reports it
	for _, child := range children {
		inChild := func(target string) bool { return subpath.Within(target, child.Name) }
		holdsMount := slices.ContainsFunc(mounted, inChild)
		switch {
		case child.IsEmpty():
		case slices.Contains(commonDirs, child.Name):
			tools = append(tools, l.toolsIn(child)...)
		case !holdsMount:
			tools = append(tools, child.Name)
		}
	}
	return tools
}
