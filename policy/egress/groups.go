package egress

import (
	"slices"
	"strings"
)

// The entries of allow_domains that stand for a built-in list. Each is download only.
const (
	Packages  = "@packages"  // PackageRegistries
	Downloads = "@downloads" // what installers fetch from outside those
	Images    = "@images"    // the public container registries
)

// groups holds the places that each list stands for. Whoever can read a server's log gets the URLs
// that a sandbox asks for. So no wildcard covers a stranger's name, and of a shared storage service there are only
// single buckets.
var groups = map[string][]string{
	Packages:  {registries, goBucket},
	Downloads: {github, toolchains, tools, browsers},
	Images:    {dockerHub, githubImages, quay, google, amazon, microsoft},
}

const (
	registries = `registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com
		pypi.org pypi.python.org files.pythonhosted.org
		proxy.golang.org sum.golang.org
		crates.io index.crates.io static.crates.io static.rust-lang.org
		repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org
		rubygems.org index.rubygems.org api.rubygems.org
		conda.anaconda.org repo.anaconda.com
		deb.debian.org security.debian.org
		archive.ubuntu.com security.ubuntu.com ports.ubuntu.com
		dl-cdn.alpinelinux.org`
	// The Go module proxy sends large modules from here.
	goBucket = `storage.googleapis.com/proxy-golang-org-prod/*`
)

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

// Each registry comes with the servers of its tokens and its layers.
const (
	dockerHub = `docker.io registry-1.docker.io auth.docker.io index.docker.io production.cloudflare.docker.com
		production.cloudfront.docker.com
		docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com`
	githubImages = `ghcr.io pkg-containers.githubusercontent.com`
	quay         = `quay.io cdn.quay.io cdn01.quay.io cdn02.quay.io cdn03.quay.io
		cdn04.quay.io cdn05.quay.io cdn06.quay.io`
	google = `gcr.io mirror.gcr.io`
	amazon = `public.ecr.aws d2glxqk2uabbnd.cloudfront.net d5l0dvt14r5h8.cloudfront.net`
	// The wildcard stands for Microsoft's regions. Nobody else can have a name there.
	microsoft = `mcr.microsoft.com *.data.mcr.microsoft.com`
)

func groupRules(group string) []string {
	var rules []string
	for place := range strings.FieldsSeq(strings.Join(groups[group], " ")) {
		rules = append(rules, "GET "+place)
	}
	return rules
}

// PackageRegistries lists what "@packages" allows, besides the bucket of the Go module proxy.
func PackageRegistries() Domains {
	var domains Domains
	for name := range strings.FieldsSeq(registries) {
		domains = append(domains, Domain{Name: name})
	}
	return domains
}

// ForInstalling returns allow_domains for a set-up or a build, in which nobody can be asked. Downloads comes on top,
// unless the user has listed the only names that there may be, and the package registries are not among them.
func ForInstalling(mode string, domains []string) []string {
	if slices.Contains(domains, Downloads) || mode != Ask && (mode != Listed || !slices.Contains(domains, Packages)) {
		return domains
	}
	return append(slices.Clone(domains), Downloads)
}
