// Package trust makes the programs in a sandbox trust what the host does, and the sandbox's own CA if it has one.
//
// The files lie in a read-only directory, and variables name them. Package systemstore serves programs that read none.
package trust

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/systemstore"
)

// Names under plan.RunDir.
const (
	caFile     = systemstore.CAFile
	bundleFile = systemstore.BundleFile
	javaFile   = "tls/bundle.jks" // the bundle for Java
	aptFile    = "tls/apt.conf"
	wgetFile   = "tls/wgetrc"
)

// bundleVariables name a program's trust store.
var bundleVariables = []string{
	"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "CODEX_CA_CERTIFICATE",
	"NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH",
}

func inside(name string) string { return plan.RunDir + "/" + name }

// SetVariables points programs at the files. Unless the sandbox has a CA, an image's own choice of a store stands.
func SetVariables(setenv func(name, value string), hasCA bool) {
	mark := keeperinit.IfUnset
	if hasCA {
		mark = ""
	}
	for _, name := range bundleVariables {
		setenv(name+mark, inside(bundleFile))
	}
	// Builds of these two with GnuTLS read no variable that names a store. apt reads its usual files as well.
	setenv("APT_CONFIG"+keeperinit.IfUnset, inside(aptFile))
	setenv("SYSTEM_WGETRC"+keeperinit.IfUnset, inside(wgetFile))
	setenv("JAVA_TOOL_OPTIONS"+keeperinit.InFront, "-Djavax.net.ssl.trustStore="+inside(javaFile))
}

// Files returns what the variables name, by names under plan.RunDir. ca may be empty.
func Files(roots, ca []byte) map[string][]byte {
	bundle := slices.Concat(certificates(string(ca)), roots)
	files := map[string][]byte{
		bundleFile: bundle,
		javaFile:   javaStore(bundle),
		aptFile:    []byte(`Acquire::https::CaInfo "` + inside(bundleFile) + "\";\n"),
		wgetFile:   []byte("ca_certificate = " + inside(bundleFile) + "\n"),
	}
	if len(ca) > 0 {
		files[caFile] = ca
	}
	return files
}

var systemStores = systemstore.Paths()

// HostRoots returns the certificates that the host trusts, in PEM, from where OpenSSL would take them.
func HostRoots(getenv func(string) string) ([]byte, error) {
	files := systemStores
	if file := getenv("SSL_CERT_FILE"); file != "" {
		files = []string{file}
	}
	roots := FirstStore(files...)
	for _, dir := range filepath.SplitList(getenv("SSL_CERT_DIR")) {
		hashed, _ := filepath.Glob(filepath.Join(dir, "????????.[0-9]"))
		for _, file := range hashed {
			roots = append(roots, FirstStore(file)...)
		}
	}
	if len(roots) == 0 {
		return nil, fail.New("found no trusted certificates in "+files[0]+", so no server could be verified",
			"install ca-certificates, or point SSL_CERT_FILE at your trust store")
	}
	// SSL_CERT_FILE replaces only the bundle. OpenSSL and Go still look in the system's directory.
	if getenv("SSL_CERT_FILE") != "" && getenv("SSL_CERT_DIR") == "" {
		roots = withMissing(roots, FirstStore(systemStores...))
	}
	return roots, nil
}

// FirstStore returns the certificates in the first of files that can be read, and nothing else of it.
func FirstStore(files ...string) []byte {
	for _, file := range files {
		if data, err := os.ReadFile(file); err == nil {
			return certificates(string(data))
		}
	}
	return nil
}

const (
	begin = "-----BEGIN CERTIFICATE-----"
	end   = "-----END CERTIFICATE-----"
)

// withMissing appends the blocks of more that roots lacks. Both come from certificates.
func withMissing(roots, more []byte) []byte {
	held := map[string]bool{}
	for block := range strings.SplitAfterSeq(string(roots), end+"\n") {
		held[block] = true
	}
	for block := range strings.SplitAfterSeq(string(more), end+"\n") {
		if !held[block] {
			roots = append(roots, block...)
		}
	}
	return roots
}

// certificates keeps only those blocks of a PEM file. The sandbox gets a copy, and the file may hold a key as well.
func certificates(text string) (blocks []byte) {
	for _, rest := range strings.Split(text, begin)[1:] {
		body, _, whole := strings.Cut(rest, end)
		afterMarker, _, _ := strings.Cut(body, "\n")
		// No other marker may hide in the block, whether with its own dashes or with those of this one.
		if whole && !strings.Contains(body, "-") && strings.TrimSpace(afterMarker) == "" {
			blocks = append(blocks, begin+body+end+"\n"...)
		}
	}
	return blocks
}
