package config

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

const commitAll = "git add -A && git -c user.name=Dev -c user.email=dev@example.com commit -qm change"

func TestADockerfileMeansWhatItDoesToDocker(t *testing.T) {
	lab.DNS.Set(t, "files.example.com", lab.Internet)
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "downloaded")
	}))
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Config("[profiles.shell]\negress = 'listed'\nallow_domains = ['GET files.example.com']")
		u.WriteFile("base", from+"ENV SDK=/opt/sdk\nSHELL [\"/bin/bash\", \"-c\"]\nONBUILD COPY deps.lock /triggered\n")
		u.Must("podman", "build", "-q", "--format=docker", "-t", "localhost/onbuild", "-f", "base", ".")
		for _, name := range []string{"deps.lock", "packages/a/package.json", "packages/b/package.json", "packages/b/notes.md"} {
			u.WriteFile(name, name)
		}
		withDockerfile(u, `FROM localhost/onbuild AS base
ARG TAG=v1.2.3
ENV RELEASE=${TAG#v} ODD='a\b "$c'

FROM base AS make
RUN mkdir /out && echo "wheel-$TAG" >/out/w && ln -s /out /link && install -m 4755 /usr/bin/env /usr/local/bin/as-root
RUN setcap cap_net_bind_service=+ep /out/w && ! setcap cap_net_bind_service=+ep /absent

FROM base
WORKDIR /app
COPY --from=make /usr/local/bin/as-root /usr/local/bin/
COPY --parents --exclude=**/*.md --chmod=u+x packages/* ./
COPY <<END sdk.conf
lib=$SDK/lib
END
ADD --checksum=sha256:`+fmt.Sprintf("%x", sha256.Sum256([]byte("downloaded")))+` https://files.example.com/tool ./
USER 1000
RUN --mount=type=bind,source=deps.lock,target=deps.lock --mount=from=make,source=/link,target=/in \
    --mount=source=packages,target=/src,rw --mount=type=cache,target=/downloads,uid=1000 --mount=type=tmpfs,target=/scratch <<END
set -e
for n in {1..40}; do as-root touch /src/new; done
touch /scratch/new /downloads/new
echo out >/dev/stdout; echo error >/dev/stderr
as-root -i curl -fsS https://files.example.com/ -o /downloaded
{ echo "$(id -u) ${BASH_VERSION:+bash}"; cat deps.lock /in/w; ls -A /dev/lazaret/context; } | as-root tee /seen
if as-root sh -c 'exit 3'; then false; else [ $? = 3 ]; fi
END
RUN --network=none <<END
#!/usr/bin/env python3
import socket, sys
sys.exit(socket.socket().connect_ex(("`+lab.Internet+`", 443)) == 0)
END
`, "")
		u.Inside("shell", `set +e; env -i curl -fsS https://files.example.com/ || exit; cd /app; printf '%s\n' "$RELEASE $ODD [$TAG]"; cat sdk.conf /seen /triggered tool /downloaded; echo
			find . /in /src /scratch -type f -printf '%p %m, ' 2>/dev/null | tr , '\n' | sort | tr -d '\n'; ls -d /in /src /scratch
			stat -c %a /usr/local/bin/as-root`).Expect(0,
			"1.2.3 a\\b \"$c []\nlib=/opt/sdk/lib\n1000 bash\ndeps.lockwheel-v1.2.3\ndeps.lockdownloadeddownloaded\n",
			"./packages/a/package.json 744", "./packages/b/package.json 744", "4755", "'/in': No such", "'/src': No such", "'/scratch': No such")
		u.Inside("shell", "ls /app/deps.lock /app/packages/b/notes.md").Expect(2, "deps.lock': No such", "notes.md': No such")

		withDockerfile(u, from+"ADD --checksum=sha256:"+strings.Repeat("0", 64)+" https://files.example.com/tool /\n", "")
		u.Inside("shell", "true").Expect(125, "the download's checksum is sha256:", "failed (exit status 127): ", ": ADD https://files.example.com/tool /")
	})
}

func TestPatternsCopyWhatTheyDoInDocker(t *testing.T) {
	t.Parallel()
	lab.Each(t, copyPatterns)
}

func copyPatterns(_ *testing.T, u *lab.User) {
	for _, name := range []string{"app/[id].js", "app/i.js", "app/[slug]/page.js", "app/notes.md"} {
		u.WriteFile(name, name+"\n")
	}
	withDockerfile(u, "FROM "+lab.BaseImage+` AS make
RUN mkdir /out /jars && echo jar >/jars/a && ln -s /jars/a /out/a-1.jar && ln -s a /jars/link && chown -h 7:8 /jars/*
`+from+`USER nobody
WORKDIR /srv/work
COPY --chown=nobody --exclude=*.md ../app/* pages/
COPY app/[[]id].js one.js
COPY --from=make /out/*.jar app.jar
COPY --from=make /out/yarn.lock* absent
COPY --from=make --chmod=600 /ja?s /jars/
COPY --chmod=+x <<END run
true
END
`, "")
	u.Inside("shell", `cd /srv/work; cat pages/'[id].js' one.js app.jar; find . /jars -printf '%p %y %m %U:%G\n' | LC_ALL=C sort`).Expect(0,
		`app/[id].js
app/[id].js
jar
. d 755 65534:65534
./app.jar f 644 7:8
./one.js f 644 0:0
./pages d 755 65534:65534
./pages/[id].js f 644 65534:65534
./pages/i.js f 644 65534:65534
./pages/page.js f 644 65534:65534
./run f 755 0:0
/jars d 755 0:0
/jars/a f 600 7:8
/jars/link l 777 7:8
`)
}

func TestAPrivateCheckoutsImageIsMadeOfTheCommit(t *testing.T) {
	t.Parallel()
	u := lab.New(t, lab.Podman4)
	for name, content := range map[string]string{
		".gitignore": ".env\n.npmrc\nbuilt\n",
		"Dockerfile": from + "COPY . /app\nRUN --mount=source=install.sh,target=/install.sh sh /install.sh\n",
		"install.sh": "echo committed >/installed\n",
		".devcontainer/f/devcontainer-feature.json": `{"id": "f"}`,
		".devcontainer/f/install.sh":                "#!/bin/sh\ncp -r . /feature\n",
		".devcontainer/devcontainer.json":           `{"build": {"dockerfile": "../Dockerfile", "context": ".."}, "features": {"./f": {}}}`,
		"lazaret.toml":                              "project.devcontainer = '.devcontainer/devcontainer.json'\n",
	} {
		u.WriteFile(name, content)
	}
	u.Sh("git init -q && " + commitAll + " && echo CANARY | tee .npmrc built .devcontainer/f/.env")
	u.Launch("trust", "--yes").Expect(0)
	const look = "cat /installed; grep -rl CANARY /app /feature || echo none; echo end"
	u.Inside("shell", look+"; echo 'echo edited >/installed' >install.sh; echo CANARY >untracked").Expect(0, "committed\nnone\nend")
	u.Inside("shell", look).Expect(0, "edited\n/app/untracked\nend")
	u.Sh("echo 'RUN echo tried >/installed' >>Dockerfile")
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("shell", look).Expect(0, "tried\n")
	task := u.Launch("shell", "--branch", "--", "sh", "-c", look).Expect(0, "committed\nnone\nend", "Dockerfile from your last commit")
	if strings.Contains(task.Stderr, "building") {
		t.Errorf("the image of the clean work tree was not taken for the commit's:\n%s", task)
	}
}

func TestAddTakesARepositoryAndAnArchive(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Sh("git init -q ~/tool.git && cd ~/tool.git && mkdir docs && echo cloned >docs/a && " + commitAll +
		" && git tag v1 && tar -czf ~/tool.tgz docs")
	settings := u.WriteFile("~/server.cfg", "[safe]\ndirectory=*\n")
	site := http.NewServeMux()
	site.Handle("/", http.FileServer(http.Dir(u.Home)))
	site.Handle("/tool.git/", &cgi.Handler{
		Path: u.Must("git", "--exec-path") + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + u.Home, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + settings},
	})
	lab.DNS.Set(t, "github.com", lab.Internet)
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), site)
	u.Config("[profiles.shell]\nallow_domains = []") // a build has @downloads anyway
	withDockerfile(u, from+`ADD https://github.com/tool.git#v1:docs /cloned
ADD --unpack https://github.com/tool.tgz /unpacked
COPY --from=`+lab.BaseImage+` --parents /etc/./apt/*.d /picked
`, "")
	u.Inside("shell", "cat /cloned/a /unpacked/docs/a; ls /picked/apt").Expect(0, "cloned\ncloned\napt.conf.d\n")
}

func TestAFailedFeatureIsNamedAndNoScriptIsPrinted(t *testing.T) {
	t.Parallel()
	u := lab.New(t, lab.Podman4)
	u.WriteFile(".devcontainer/f/devcontainer-feature.json", `{"id": "f"}`)
	u.WriteFile(".devcontainer/f/install.sh", "#!/bin/sh\necho no such tool; exit 3\n")
	u.WriteFile(".devcontainer/devcontainer.json", `{"image": "`+lab.BaseImage+`", "features": {"./f": {}}}`)
	u.WriteFile("lazaret.toml", "project.devcontainer = '.devcontainer/devcontainer.json'\n")
	u.Launch("trust", "--yes").Expect(0)
	failed := u.Inside("shell", "true").Expect(125, "installing the feature ./f\n  no such tool\n  failed (exit status 3): STEP ")
	if strings.Contains(failed.Stderr, "_REMOTE_USER") {
		t.Errorf("the script was printed:\n%s", failed)
	}
}
