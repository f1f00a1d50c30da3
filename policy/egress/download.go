package egress

import "slices"

// Packages is the entry of allow_domains that stands for PackageRegistries, download only.
const Packages = "@packages"

// groups holds the rules that each built-in list stands for.
var groups = map[string][]string{
	// The Go module proxy sends large modules from one bucket of a storage service that anybody can use.
	Packages:  append(downloadRules(PackageRegistries()), "GET storage.googleapis.com/proxy-golang-org-prod/*"),
	Downloads: downloadPlaces(),
	Images:    imagePlaces(),
}

func downloadRules(domains Domains) []string {
	var rules []string
	for _, domain := range domains {
		rules = append(rules, "GET "+domain.String())
	}
	return rules
}

// PackageRegistries lists what "@packages" allows, besides that bucket. It has no wildcard, since whoever can read a
// server's log gets the URLs that a sandbox asks for.
func PackageRegistries() Domains {
	names := slices.Concat(
		[]string{"registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"},
		[]string{"pypi.org", "pypi.python.org", "files.pythonhosted.org"},
		[]string{"proxy.golang.org", "sum.golang.org"},
		[]string{"crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"},
		[]string{"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"},
		[]string{"rubygems.org", "index.rubygems.org", "api.rubygems.org"},
		[]string{"conda.anaconda.org", "repo.anaconda.com"},
		[]string{"deb.debian.org", "security.debian.org"},
		[]string{"archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"},
		[]string{"dl-cdn.alpinelinux.org"},
	)
	domains := make(Domains, len(names))
	for i, name := range names {
		domains[i].Name = name
	}
	return domains
}
