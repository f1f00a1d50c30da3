package podman

// What a build's directory holds.
const (
	BuildFile    = "Containerfile"
	BuildContext = "context"
)

// BuildSpec describes one build. Its images must be in Podman's storage already.
type BuildSpec struct {
	Dir     string   `json:"dir"` // private, without symlinks; holds BuildFile and BuildContext
	Tag     string   `json:"tag"`
	Args    []string `json:"args"`    // NAME=VALUE
	Secrets []string `json:"secrets"` // files in Dir, which a step may mount in /run/secrets
	Program string   `json:"program"` // lazaret-step
	Fresh   bool     `json:"fresh"`   // use no cached layer
}
