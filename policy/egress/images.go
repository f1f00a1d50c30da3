package egress

import "strings"

// Images is the entry of allow_domains that stands for the public container registries, download only.
const Images = "@images"

// imagePlaces lists each registry with the servers of its tokens and its layers.
func imagePlaces() []string {
	const (
		dockerHub = `registry-1.docker.io auth.docker.io index.docker.io production.cloudflare.docker.com
			production.cloudfront.docker.com
			docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com`
		github = `ghcr.io pkg-containers.githubusercontent.com`
		quay   = `quay.io cdn.quay.io cdn01.quay.io cdn02.quay.io cdn03.quay.io
			cdn04.quay.io cdn05.quay.io cdn06.quay.io`
		google = `gcr.io mirror.gcr.io`
		amazon = `public.ecr.aws d2glxqk2uabbnd.cloudfront.net d5l0dvt14r5h8.cloudfront.net`
		// The wildcard stands for Microsoft's regions. Nobody else can have a name there.
		microsoft = `mcr.microsoft.com *.data.mcr.microsoft.com`
	)
	var rules []string
	all := strings.Join([]string{dockerHub, github, quay, google, amazon, microsoft}, " ")
	for place := range strings.FieldsSeq(all) {
		rules = append(rules, "GET "+place)
	}
	return rules
}
