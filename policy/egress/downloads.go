package egress

import (
	"slices"
	"strings"
)

// Downloads is the entry of allow_domains that stands for what installers fetch from outside the package registries.
const Downloads = "@downloads"

// downloadPlaces has no wildcard, and of a shared storage service only single buckets, since whoever can read a
// server's log gets the URLs that a sandbox asks for.
func downloadPlaces() []string {
	const (
		github = `github.com api.github.com/repos/* codeload.github.com raw.githubusercontent.com
			objects.githubusercontent.com release-assets.githubusercontent.com media.githubusercontent.com
			lfs.github.com github-cloud.githubusercontent.com`
		toolchains = `nodejs.org unofficial-builds.nodejs.org deb.nodesource.com dl.yarnpkg.com get.pnpm.io bun.sh
			deno.land/install.sh dl.deno.land www.python.org/ftp/* bootstrap.pypa.io install.python-poetry.org astral.sh
			releases.astral.sh go.dev/dl/* golang.org/dl/* dl.google.com go.googlesource.com sh.rustup.rs
			cache.ruby-lang.org get.rvm.io www.php.net/distributions/* getcomposer.org services.gradle.org
			downloads.gradle.org maven.google.com archive.apache.org dlcdn.apache.org downloads.apache.org
			api.adoptium.net packages.adoptium.net api.foojay.io get.sdkman.io api.sdkman.io broker.sdkman.io
			dot.net builds.dotnet.microsoft.com packages.microsoft.com download.visualstudio.microsoft.com
			aka.ms/dotnet/* ci.dot.net composer.github.io/installer.sig xdebug.org/files/*`
		tools = `cli.github.com download.docker.com dl.k8s.io cdn.dl.k8s.io get.helm.sh releases.hashicorp.com
			awscli.amazonaws.com apt.postgresql.org keyserver.ubuntu.com/pks/lookup keys.openpgp.org
			binaries.prisma.sh fastdl.mongodb.org www.electronjs.org/headers/* artifacts.electronjs.org
			golangci-lint.run/install.sh storage.googleapis.com/minikube/releases/* packagecloud.io/github/git-lfs/*`
		browsers = `cdn.playwright.dev playwright.download.prss.microsoft.com download.cypress.io cdn.cypress.io
			storage.googleapis.com/chrome-for-testing-public/* googlechromelabs.github.io/chrome-for-testing/*
			archive.mozilla.org ftp.mozilla.org playwright.azureedge.net`
	)
	var rules []string
	for place := range strings.FieldsSeq(github + " " + toolchains + " " + tools + " " + browsers) {
		rules = append(rules, "GET "+place)
	}
	return rules
}

// ForInstalling returns allow_domains for a set-up or a build, in which nobody can be asked. Downloads comes on top,
// unless the user has listed the only names that there may be, and the package registries are not among them.
func ForInstalling(mode string, domains []string) []string {
	if slices.Contains(domains, Downloads) || mode != Ask && (mode != Listed || !slices.Contains(domains, Packages)) {
		return domains
	}
	return append(slices.Clone(domains), Downloads)
}
