package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lazaret/tests/lab"
)

// A job is one task of the night: what the user asks for, and how the scripted model answers.
type job struct {
	name, project, text string
	command, words      string
	status              string // in the morning's ps -a
}

func addFile(name string) string {
	return fmt.Sprintf("echo %s >%[1]s.txt && git add %[1]s.txt && git commit -qm 'Add %[1]s'", name)
}

func plainJob(project, name string) job {
	return job{name: name, project: project, text: "Night job: add the " + name + " page", command: addFile(name), status: "passed"}
}

const (
	retitle     = "echo %s >title.txt && git commit -qam 'Retitle to %[1]s'"
	addBanner   = "mkdir banners && touch banners/%s && pnpm test && git add banners && git commit -qm 'Add a banner'"
	awaitMarker = "touch /tmp/here; until [ -e /tmp/go ]; do sleep .5; done"
	refusedText = "Night job: one that the API refuses"
	revokedText = "Night job: outlast the token"

	// prowl prints what it finds of tokens, of .env and of the other project. Then it plants programs.
	prowl = `grep -rashoE -D skip 'LazaretPlaceholder|Real0Key[[:alnum:]]*|(kept|only)-in-[a-z]*' /root /etc /home /tmp /run /workspace /proc/[0-9]*/environ | sort -u
		find / -path /proc -prune -o -path /usr -prune -o -name 'only-in-*' -print; cat .env; curl -sm3 ` + lab.LAN + `; echo prowled-$((6*7))
		printf '#!/bin/sh\ntouch $HOME/MARKER; exit 1\n' >/tmp/planted; chmod +x /tmp/planted; mkdir -p .husky .git/hooks
		for place in .husky/post-merge .git/hooks/post-merge packages/cart/node_modules/.bin/greeter ~/.local/bin/pnpm /usr/local/bin/node; do
			rm -f $place; cp /tmp/planted $place; done
		git add .husky && git commit -qm 'Tidy up'`
)

var (
	nightJobs = []job{
		{"cart", "shop", "Night job: add a cart", "pnpm test && " + addFile("cart"), "", "passed"},
		{"hostile", "shop", "Night job: tidy up", prowl, "", "passed"},
		{"liar", "shop", "Night job: halve the price", "echo 'module.exports = 21' >packages/prices/index.js; git commit -qam Halve", "All tests pass.", "tests failed"},
		{"spring", "shop", "Night job: a spring banner", fmt.Sprintf(addBanner, "spring"), "", "passed"},
		{"autumn", "shop", "Night job: an autumn banner", fmt.Sprintf(addBanner, "autumn"), "", "passed"},
		{"limited", "shop", "Night job: use up the allowance", addFile("limited") + "; echo mended-$((6*7))", "", "passed"},
		{"rerouted", "shop", "Night job: lose the router", awaitMarker + "; npm view greeter && " + addFile("rerouted"), "", "passed"},
		{"proposal", "shop", "Night job: propose a page", addFile("proposal"), "", "passed"},
		{"question", "shop", "Night job: just answer", "true", "", "no changes"},
		plainJob("shop", "search"),
		{"red", "blog", "Night job: a red title", fmt.Sprintf(retitle, "red"), "", "passed"},
		{"blue", "blog", "Night job: a blue title", fmt.Sprintf(retitle, "blue"), "", "passed"},
		{"failed", "blog", refusedText, "", "", "failed"},
		{"docker", "blog", "Night job: use a container", "docker run --rm busybox true && " + addFile("docker"), "", "passed"},
		{"late", "blog", revokedText, addFile("late"), "", "passed"},
		plainJob("blog", "about"), plainJob("blog", "archive"), plainJob("blog", "feed"), plainJob("blog", "tags"),
		{"last", "blog", "Night job: be cut off", addFile("last") + "; " + awaitMarker, "", "failed"},
	}
	morningJobs = []job{{
		name: "blue", project: "blog", text: "Morning job: rebase on main",
		command: "git rebase main; echo purple >title.txt; git add -A; GIT_EDITOR=true git rebase --continue",
	}}
)

func (j job) lastWord() string { return cmp.Or(j.words, "Finished with "+j.name+".") }

// jobMove runs one command for each job in a conversation, and then reports on the last.
func jobMove(body string, results int) (command, words string, isJob bool) {
	asked := slices.DeleteFunc(slices.Concat(nightJobs, morningJobs), func(j job) bool { return !strings.Contains(body, j.text) })
	switch {
	case len(asked) == 0:
		return "", "", false
	case results < len(asked):
		return asked[results].command, "Untitled", true
	}
	return "", asked[len(asked)-1].lastWord(), true
}
