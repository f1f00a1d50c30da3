package changes

import (
	"fmt"
	"strconv"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/gitconfig"
)

// WithSettings overrides the config. Unlike -c, it takes a key with "=" in it.
func WithSettings(git hostgit.Git, settings []gitconfig.Entry) hostgit.Git {
	variables := []string{"GIT_CONFIG_COUNT=" + strconv.Itoa(len(settings))}
	for i, e := range settings {
		variables = append(variables,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, e.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, e.Value))
	}
	return git.Env(variables...)
}
