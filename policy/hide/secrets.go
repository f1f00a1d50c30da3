package hide

import (
	"path"
	"slices"
	"strings"
)

// Likelihood says how far a file's name suggests a secret.
type Likelihood int

// The answers of Suspect.
const (
	Unlikely  Likelihood = iota
	IfPrivate            // if HoldsPrivateKey says so
	Likely
	IfToken // if it sets something that is named like one
)

var (
	secretNames = []string{
		".envrc.local", ".envrc.private", ".dev.vars", ".secrets", ".netrc", ".pgpass", ".pypirc", ".git-credentials",
		".vault-token", ".vault_pass", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "master.key", "kubeconfig",
		"credentials", "credentials.json", ".credentials.json", "credentials.toml",
		"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml",
	}
	secretEndings = []string{".env", ".p12", ".pfx", ".jks", ".ppk", ".kdbx", ".tfstate", ".tfvars", ".kubeconfig"}
	keyEndings    = []string{".pem", ".key", ".p8"}
	// Cloud consoles hand out private keys in JSON files with such words in their names.
	keyWords        = []string{"account", "adminsdk", "credential", "key"}
	settingNames    = []string{".npmrc", ".yarnrc.yml", ".envrc", "auth.json", "gradle.properties"}
	tokenWords      = []string{"token", "secret", "passw", "_auth", "_key", "apikey"}
	templateEndings = []string{".example", ".sample", ".template", ".dist", ".defaults"}
	// Installed packages and test suites ship made-up keys.
	packageDirs  = []string{"node_modules", "site-packages"}
	harmlessDirs = append([]string{"vendor", "testdata", "fixtures"}, packageDirs...)
)

// Suspect judges a file by its path.
func Suspect(name string) Likelihood {
	dir, base := path.Split(name)
	likelihood := suspectBase(strings.ToLower(base))
	if likelihood == Unlikely {
		return Unlikely
	}
	for element := range strings.SplitSeq(dir, "/") {
		if slices.Contains(harmlessDirs, element) {
			return Unlikely
		}
	}
	return likelihood
}

func suspectBase(base string) Likelihood {
	for _, ending := range []string{"~", ".bak", ".backup", ".old", ".orig"} {
		base = strings.TrimSuffix(base, ending)
	}
	ending := path.Ext(base)
	rest, isEnvironment := strings.CutPrefix(base, ".env")
	isVariant := isEnvironment && rest != "" && strings.ContainsAny(rest[:1], ".-_")
	switch {
	case (isVariant || ending == ".env") && isTemplate(base):
		return Unlikely
	case isVariant || slices.Contains(secretNames, base) || slices.Contains(secretEndings, ending):
		return Likely
	case slices.Contains(settingNames, base):
		return IfToken
	case slices.Contains(keyEndings, ending) || ending == ".json" && containsAny(base, keyWords):
		return IfPrivate
	}
	return Unlikely
}

func isTemplate(base string) bool {
	base = "." + strings.NewReplacer("-", ".", "_", ".").Replace(strings.TrimSuffix(base, ".env"))
	return slices.Contains(templateEndings, path.Ext(base))
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// IsSecret settles a suspicion. It reads the file only if the name leaves the question open.
func (l Likelihood) IsSecret(read func() string) bool {
	switch l {
	case IfPrivate:
		return HoldsPrivateKey(read())
	case IfToken:
		return containsAny(strings.ToLower(read()), tokenWords)
	}
	return l == Likely
}

// HoldsPrivateKey tells a key from a certificate.
func HoldsPrivateKey(content string) bool { return strings.Contains(content, "PRIVATE KEY-----") }

// HoldsPackages reports whether a directory of this name is filled by a package manager, with no likely secret.
func HoldsPackages(base string) bool { return slices.Contains(packageDirs, base) }
