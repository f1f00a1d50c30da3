// Package agents builds the five agents' images with the real build verb, and runs the real agents in them against
// scripted model APIs. Everything they install comes from mirrors in the lab, which serve what ./fetch downloaded.
package agents

import (
	"net/http"
	"testing"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// base stands in for the default base: Debian 13 with Node 24 under /usr/local.
const base = "localhost/lab-node:latest"

// bases holds the id of each account's base. With the same one, later builds reuse the step that runs apt.
var bases = map[lab.Variant]string{}

// workshop is an account that can build images.
type workshop struct {
	*lab.User
	registry *registry
}

func newWorkshop(t *testing.T, variant lab.Variant) workshop {
	w := workshop{lab.New(t, variant), newRegistry(t)}
	lab.DNS.Set(t, npmMirror, lab.OtherInternet)
	lab.DNS.Set(t, debianMirror, lab.OtherInternet)
	lab.World.HTTPS(t, lab.At(lab.OtherInternet, 443), w.registry)
	lab.World.HTTP(t, lab.At(lab.OtherInternet, 80), http.FileServer(http.Dir(fetched+"/debian")))
	if id, made := bases[variant]; made {
		w.Must("podman", "tag", id, base)
		return w
	}
	maker := w.With(t)
	maker.Project = fetched
	maker.DeriveImage(base, lab.BaseImage, `
		cp -a /project/node /usr/local/node
		rm -rf /etc/apt/sources.list.d/*
		echo 'deb [trusted=yes] http://`+debianMirror+` ./' >/etc/apt/sources.list`,
		"ENV PATH=/usr/local/node/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	bases[variant] = w.Must("podman", "image", "inspect", "--format={{.Id}}", base)
	return w
}

// login returns another user of the same images, whose npm uses the lab's mirror.
func (w workshop) login(t *testing.T) *lab.User {
	u := lab.New(t, w.Variant)
	u.WriteFile("~/.npmrc", "registry=https://"+npmMirror+"/\n//"+npmMirror+"/:_authToken=npm-token-of-the-user\n")
	return u
}

// loginWithImage builds the profile's image, unless an earlier test has.
func (w workshop) loginWithImage(t *testing.T, profile string) *lab.User {
	u := w.login(t)
	if u.Run("podman", "image", "exists", "localhost/lazaret-"+profile).Code != 0 {
		u.Launch("build", profile, "--base", base, "--agent-version", pinned(t, u, profile)).Expect(0)
	}
	return u
}
