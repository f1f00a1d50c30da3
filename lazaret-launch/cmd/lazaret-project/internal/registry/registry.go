// Package registry downloads dev container features, as an anonymous user, and unpacks them. Nothing of them runs.
package registry

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"

	"lazaret/internal/escape"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/devcontainer"
)

// FetchAll unpacks each feature into a numbered folder of dir, and prints its description for the launcher.
func FetchAll(ctx context.Context, ids []string, dir string, out io.Writer) error {
	for i, id := range ids {
		folder := filepath.Join(dir, strconv.Itoa(i))
		err := fetch(ctx, id, folder)
		var text []byte
		if err == nil {
			text, err = os.ReadFile(filepath.Join(folder, proto.FeatureFile))
		}
		if err != nil {
			return fmt.Errorf("cannot get the feature %s: %w", escape.Quote(id), err)
		}
		for part := range slices.Chunk(text, lineBytes) {
			line := proto.FetchMark + strconv.Itoa(i) + " " + base64.StdEncoding.EncodeToString(part)
			if _, err := fmt.Fprintln(out, line); err != nil {
				return err
			}
		}
	}
	return nil
}

func fetch(ctx context.Context, id, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	download := fromRegistry
	if strings.HasPrefix(id, "https://") {
		download = fromWeb
	}
	archive, err := download(ctx, id)
	if err != nil {
		return err
	}
	return unpack(bytes.NewReader(archive), dir)
}

func fromRegistry(ctx context.Context, id string) ([]byte, error) {
	name := devcontainer.Unversioned(id)
	repository, err := remote.NewRepository(name + id[len(name):])
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(repository.Reference.Registry)
	repository.PlainHTTP = host == "localhost" // as in the specification's own tool
	described, body, err := repository.FetchReference(ctx, repository.Reference.ReferenceOrDefault())
	if err != nil {
		return nil, err
	}
	text, err := readVerified(body, described, maxManifest)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) == 0 ||
		!strings.Contains(manifest.Layers[0].MediaType, "devcontainers") {
		return nil, errors.New("it is not a dev container feature")
	}
	if body, err = repository.Fetch(ctx, manifest.Layers[0]); err != nil {
		return nil, err
	}
	return readVerified(body, manifest.Layers[0], maxArchive)
}

// readVerified closes body.
func readVerified(body io.ReadCloser, described ocispec.Descriptor, limit int64) ([]byte, error) {
	defer func() { _ = body.Close() }()
	if described.Size > limit {
		return nil, tooLarge(limit)
	}
	return content.ReadAll(body, described)
}

func tooLarge(limit int64) error { return fmt.Errorf("it is larger than %d MiB", limit>>20) }

func fromWeb(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered with status %d", response.StatusCode)
	}
	archive, err := io.ReadAll(io.LimitReader(response.Body, maxArchive+1))
	if len(archive) > maxArchive {
		return nil, tooLarge(maxArchive)
	}
	return archive, err
}

// unpack writes the folders, files and links of a tar archive, which may be compressed, into dir.
func unpack(untrusted io.Reader, dir string) error {
	buffered := bufio.NewReader(untrusted)
	untrusted = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if untrusted, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	archive := tar.NewReader(io.LimitReader(untrusted, 2*maxArchive))
	budget := int64(maxArchive)
	for range maxEntries {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Size > budget {
			return tooLarge(maxArchive)
		}
		budget -= max(header.Size, 0)
		if err := unpackEntry(root, header, archive); err != nil {
			return fmt.Errorf("%s: %w", escape.Quote(header.Name), err)
		}
	}
	return fmt.Errorf("it has more than %d files", maxEntries)
}

func unpackEntry(root *os.Root, header *tar.Header, data io.Reader) error {
	name := path.Clean(header.Name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fs.FileMode(header.Mode)&0o755|0o644)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, data)
		return errors.Join(err, file.Close())
	}
	return nil
}
