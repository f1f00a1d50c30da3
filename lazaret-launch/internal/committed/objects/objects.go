// Package objects is the side of package committed that runs git.
package objects

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Serve writes a line that describes the project's repository, and then answers as git cat-file --batch does, for
// that repository and its submodules.
func Serve(ctx context.Context, project string, requests io.Reader, answers io.Writer) error {
	repos, err := hostgit.OpenAll(ctx, project)
	if errors.Is(err, hostgit.ErrNoRepository) {
		_, err = io.WriteString(answers, "{}\n")
		return err
	} else if err != nil {
		return err
	}
	repo := repos[0]
	about := struct {
		Head string
		LFS  []string
	}{repo.Head, []string{repo.LFS()}}
	var stores []string
	for _, module := range repos[1:] {
		stores = append(stores, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(module.Objects)+`"`)
		about.LFS = append(about.LFS, module.LFS())
	}
	if err := json.NewEncoder(answers).Encode(about); err != nil {
		return err
	}
	return repo.Online().Env("GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(stores, ":")).
		Stream(ctx, requests, answers, "cat-file", "--batch")
}
