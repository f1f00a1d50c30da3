package plan

// Where a sandbox's Docker engine has its files.
const (
	DockerRoot = "/run/lazaret-docker"     // for one launch. Init runs an engine if this exists
	DockerKept = "/var/lib/lazaret-docker" // images and volumes; one of the sandbox's own directories
)

// DockerFeatures lists the dev container features whose place that engine takes.
func DockerFeatures() []string {
	return []string{"docker-in-docker", "docker-outside-of-docker", "docker-from-docker"}
}
