package git

import (
	"testing"
)

func TestANameMeansThisProjectsSandbox(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host("for p in shop blog; do (mkdir $p; cd $p;" + history + "); done; mkdir plain; git init -q empty")
	shop, blog, empty := d.in("shop"), d.in("blog"), d.in("empty")
	blog.inside("true")
	shop.start()
	shop.exec("echo precious >wip")
	d.host("mv shop moved; git init -q shop; echo mine | tee blog/notes >empty/notes")
	moved, impostor := d.in("moved"), d.in("shop")

	blog.Launch("cp", "notes", d.name+":").Expect(0)
	empty.Launch("cp", "notes", d.name+":").Expect(125, "another project")
	blog.verb("stop").Expect(125, "is running in this project")
	impostor.verb("exec", "--", "test", "!", "-e", "notes").Expect(0, "the project that was in")
	lacks(t, impostor.Launch("ps", "--here").Expect(0), d.name)
	lacks(t, moved.verb("exec", "--", "true").Expect(0), "is the sandbox of")
	moved.Launch("ps", "--here").Expect(0, d.name, "moved")
	empty.verb("stop").Expect(0, "is the sandbox of "+moved.Project)

	d.host("mv moved away")
	blog.verb("discard", "--yes").Expect(0)
	blog.verb("discard", "--yes", "--purge").Expect(0)
	blog.verb("discard", "--yes").Expect(125, "--project")
	blog.verb("discard", "--yes", "--project", moved.Project).Expect(0, "discarded "+d.name+" of "+moved.Project)
	away := d.in("away")
	away.verb("restore").Expect(0)
	away.verb("diff").Expect(0, "precious")

	d.host(": >$(echo ~/.local/share/lazaret/.work/shop-*/" + d.name + "/work.json)")
	away.Launch("ps", "-a").Expect(0, "work.json is damaged")
	away.verb("diff").Expect(125, "work.json is damaged")
	away.verb("discard").Expect(125, "is damaged", "--yes")
}

func TestTheLimitOnRefsIsATotalAndARefusalShows(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history)
	d.start()
	tag := func(letter string) {
		d.exec("seq -f \"$(git rev-parse HEAD) refs/tags/" + letter + "%g\" 600 >>.git/packed-refs; sed -i '/^#/d' .git/packed-refs")
		d.verb("diff", "--stat").Expect(0)
	}
	d.exec("commit work")
	tag("z")
	lacks(t, d.Launch("ps").Expect(0), "import")
	tag("a") // which sort before those that have arrived
	d.Launch("ps").Expect(0, "degraded (import)")
	d.stop()
	d.Launch("ps", "-a", "--json").Expect(0, `"import_error": "the sandbox made more than 1000`)
	d.host("is $(git for-each-ref refs/lazaret | grep -c /tags/) 999")
}

func TestCopyingOutKeepsItsBoundsAndNamesWhatIsRisky(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history)
	d.inside("mkdir out; touch out/eslint.config.js; truncate -s 1T huge; truncate -s 200M large")
	d.Launch("cp", d.name+":out", "../out").Expect(0, "out/eslint.config.js")
	d.Launch("cp", d.name+":huge", "../out").Expect(125, "up to 16G")
	d.verb("discard", "--yes").Expect(0)

	// No disk has this much, so what was discarded goes, and nothing large is copied.
	d.Config("profiles.shell.limits.disk_reserve = '1000000G'")
	d.inside("truncate -s 200M large").Expect(0, "deleting "+d.name+", which was discarded")
	d.Launch("cp", d.name+":large", "../out").Expect(125, "disk_reserve")
	d.host(`is "$(ls -A ../out)" eslint.config.js; is "$(git for-each-ref refs/lazaret-discarded)" ""`)
}
