# Installation and release. The Makefile includes this file; docs/install.md describes the targets.

PREFIX  ?= $(HOME)/.local
ARCHES  ?= amd64 arm64
VERSION ?= $(shell sed -n 's/^var Version = "\(.*\)"/\1/p' internal/version/version.go)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)
MAINTAINER ?= Lazaret <lazaret@example.com>

COMMIT ?= $(shell git rev-parse --verify --quiet HEAD 2>/dev/null)

# All programs lie together in libexec/lazaret. Those that users type have a link in bin, a manual and completions.
MAINS    := $(patsubst %/main.go,./%,$(wildcard lazaret-*/main.go lazaret-launch/cmd/*/main.go))
PROGRAMS := $(notdir $(MAINS)) runsc
TYPED    := lazaret-launch lazaret-approve lazaret-jail
MANUALS  := $(TYPED) lazaret-escalate

# Nothing of the machine, the directory or the clock reaches a binary.
GO_BUILD = CGO_ENABLED=0 GOAMD64=v1 GOARM64=v8.0 go build -trimpath -buildvcs=false \
	-ldflags '-s -w -X lazaret/internal/version.Version=$(VERSION) -X lazaret/internal/version.Commit=$(COMMIT)'
RUNSC_BUILD := internal/packaging/runsc/build

# The shell takes the prefix from the environment, so any character may be in it. Make leaves a leading ~ alone.
install uninstall: export INSTALL_TO = $(DESTDIR)$(if $(filter ~ ~/%,$(firstword $(PREFIX))),$(HOME)$(PREFIX:~%=%),$(PREFIX))

.PHONY: install uninstall dist reproducible share $(ARCHES:%=dist-%)

# Everything that is installed besides the binaries. Manual pages and completions come from the binaries' own --help.
share: build
	@rm -rf build/share
	@CGO_ENABLED=0 go run -trimpath -tags packaging ./internal/packaging/gen '$(VERSION)' bin build/share $(MANUALS)
	@mkdir -p build/share/doc/lazaret
	@cp -R $(wildcard README.md CHANGELOG.md SECURITY.md example.toml docs) build/share/doc/lazaret/

# A binary is renamed into place, so one that is running goes on undisturbed.
install: share
	@umask 022 && mkdir -p "$$INSTALL_TO/bin" "$$INSTALL_TO/libexec/lazaret" && test -w "$$INSTALL_TO/bin" || \
		{ echo "cannot write in $$INSTALL_TO/bin; choose another PREFIX, or run as root" >&2; exit 1; }
	@set -e; for p in $(PROGRAMS); do install -m 755 bin/$$p "$$INSTALL_TO/libexec/lazaret/.$$p.new"; done
	@set -e; cd "$$INSTALL_TO/libexec/lazaret"; for p in $(PROGRAMS); do mv -f .$$p.new $$p; done
	@set -e; for p in $(filter-out $(TYPED) runsc,$(PROGRAMS)); do rm -f "$$INSTALL_TO/bin/$$p"; done
	@set -e; for p in $(TYPED); do ln -sf ../libexec/lazaret/$$p "$$INSTALL_TO/bin/$$p"; done
	@rm -rf "$$INSTALL_TO/share/doc/lazaret"
	@set -e; for f in $$(cd build && find share -type f); do install -D -m 644 build/$$f "$$INSTALL_TO/$$f"; done
	@echo "Installed Lazaret $(VERSION) in $$INSTALL_TO. Next: lazaret-launch doctor"
	@case ":$$PATH:" in *":$$INSTALL_TO/bin:"*) ;; *) test -n "$(DESTDIR)" || echo "Add $$INSTALL_TO/bin to your PATH first." ;; esac

# share/lazaret is the user's data under the default prefix, and stays.
uninstall:
	@test -e "$$INSTALL_TO/bin/lazaret-launch" || echo "Lazaret is not installed in $$INSTALL_TO; is PREFIX right?" >&2
	@rm -f "$$INSTALL_TO/libexec/lazaret/runsc"
	@set -e; for p in $(notdir $(MAINS)); do for f in bin/$$p libexec/lazaret/$$p share/man/man1/$$p.1 share/bash-completion/completions/$$p \
		share/zsh/site-functions/_$$p share/fish/vendor_completions.d/$$p.fish; do rm -f "$$INSTALL_TO/$$f"; done; done
	@rm -rf "$$INSTALL_TO/share/doc/lazaret"
	@rmdir "$$INSTALL_TO/libexec/lazaret" 2>/dev/null || true
	@echo "Your configuration, persisted layers and unmerged work are kept."

dist: $(ARCHES:%=dist-%)
	@cd dist && sha256sum lazaret[-_]$(VERSION)[-_]* >SHA256SUMS && cat SHA256SUMS

$(ARCHES:%=dist-%): TREE = build/dist/$*/usr
$(ARCHES:%=dist-%): NAME = lazaret-$(VERSION)-linux-$*
$(ARCHES:%=dist-%): dist-%: share
	@command -v dpkg-deb >/dev/null || { echo "make dist needs dpkg-deb; install the dpkg package" >&2; exit 1; }
	@rm -rf build/dist/$* && mkdir -p dist $(TREE) build/dist/$*/DEBIAN && cp -R build/share $(TREE)/
	GOOS=linux GOARCH=$* $(GO_BUILD) -o $(TREE)/libexec/lazaret/ $(MAINS)
	GOOS=linux GOARCH=$* $(RUNSC_BUILD) $(TREE)/libexec/lazaret
	@mkdir $(TREE)/bin && ln -s $(TYPED:%=../libexec/lazaret/%) $(TREE)/bin/
	@chmod -R u=rwX,go=rX,a-s build/dist/$* && find build/dist/$* -exec touch -h -d @$(SOURCE_DATE_EPOCH) {} +
	@tar -C build/dist/$* --format=ustar --sort=name --owner=0 --group=0 --numeric-owner --transform='s/^usr/$(NAME)/' \
		-I 'gzip -n' -cf dist/$(NAME).tar.gz usr
	@# Debian compresses manual pages, and its zsh looks in another directory.
	@gzip -n $(TREE)/share/man/man1/* && mv $(TREE)/share/zsh/site-functions $(TREE)/share/zsh/vendor-completions
	@size=$$(find $(TREE) -type f -exec cat {} + | wc -c); \
		sed -e 's/@VERSION@/$(VERSION)/; s/@ARCH@/$*/; s/@MAINTAINER@/$(MAINTAINER)/' -e "s/@SIZE@/$$((size / 1024))/" \
		internal/packaging/control >build/dist/$*/DEBIAN/control
	@cd build/dist/$* && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums && chmod 644 DEBIAN/*
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) dpkg-deb --root-owner-group -Zgzip -z6 \
		--build build/dist/$* dist/lazaret_$(VERSION)_$*.deb >/dev/null

# Builds the release again, elsewhere and with an empty build cache, and compares.
reproducible: dist
	@set -e; other=$$(mktemp -d); trap 'rm -rf "$$other"' EXIT; mkdir "$$other/source"; \
		tar -c --exclude=./.git --exclude=./bin --exclude=./build --exclude=./dist . | tar -x -C "$$other/source"; \
		GOCACHE="$$other/cache" $(MAKE) -s -C "$$other/source" dist COMMIT=$(COMMIT) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) >/dev/null; \
		cd "$$other/source/dist" && sha256sum -c "$(CURDIR)/dist/SHA256SUMS"
