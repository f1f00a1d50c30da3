package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"

	"lazaret/internal/atomicfile"
	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/audit"
	"lazaret/internal/state/audit/auditlog"
	"lazaret/internal/version"
	"lazaret/policy/verdict"
)

const (
	schema       = "z-jail.audit/v1"
	recordDir    = "build/audits"
	defaultChain = recordDir + "/chain.jsonl"
)

// record describes one run. Arguments and variables stay out of it, because they may hold secrets.
type record struct {
	Schema      string          `json:"schema"`
	BuildID     string          `json:"build_id"`
	Timestamp   int64           `json:"timestamp"`
	DurationNS  int64           `json:"duration_ns"`
	Executable  string          `json:"executable"`
	Verdict     verdict.Verdict `json:"verdict"`
	ExitCode    int             `json:"exit_code"` // the jail's
	Sandbox     layersRecord    `json:"sandbox"`
	Fingerprint string          `json:"content_fingerprint"`

	Outcome         string                `json:"outcome"` // exited, killed or not_started
	ProgramExitCode *int                  `json:"program_exit_code"`
	Signal          string                `json:"signal,omitempty"`
	SeccompCall     string                `json:"seccomp_call,omitempty"`
	Observations    []verdict.Observation `json:"observations"`
	Resources       resourcesRecord       `json:"resources"`
}

// layersRecord says what the kernel confirmed, not what was asked for.
type layersRecord struct {
	SeccompFilter       string   `json:"seccomp_filter"`
	SeccompCalls        int      `json:"seccomp_whitelist_size"`
	SeccompArgRules     int      `json:"seccomp_arg_rules_size"`
	Namespaces          []string `json:"namespaces"`
	PivotRoot           string   `json:"pivot_root"`
	NoNewPrivs          bool     `json:"no_new_privs"`
	CapabilitiesDropped bool     `json:"capabilities_dropped"`

	GroupsDropped     bool    `json:"supplementary_groups_dropped"`
	DescriptorsClosed bool    `json:"descriptors_closed"`
	RootReadOnly      bool    `json:"root_read_only"`
	Rootless          bool    `json:"rootless"`
	UID               *uint32 `json:"uid"`
	GID               *uint32 `json:"gid"`
	Limits            *limits `json:"limits"`
}

type resourcesRecord struct {
	UserNS      int64 `json:"user_cpu_ns"`
	SystemNS    int64 `json:"system_cpu_ns"`
	MaxRSSBytes int64 `json:"max_rss_bytes"`
}

func (r *run) record(o outcome) record {
	w := r.warden
	rec := record{
		Schema: schema, BuildID: name + "/" + version.Version,
		Timestamp: r.start.Unix(), DurationNS: int64(r.duration),
		Executable: legible(r.path), Fingerprint: r.fingerprint,
		Verdict: verdict.Decide(o.observations), Observations: o.observations,
		ExitCode: o.status, SeccompCall: o.call, Sandbox: r.layers(),
		Resources: resourcesRecord{w.usage.Utime.Nano(), w.usage.Stime.Nano(), w.usage.Maxrss << 10},
	}
	switch {
	case o.observations[0].Kind == verdict.NotStarted:
		rec.Outcome = "not_started"
	case w.status.Signaled():
		rec.Outcome, rec.Signal = "killed", signalName(w.status.Signal())
	default:
		rec.Outcome, rec.ProgramExitCode = "exited", new(w.status.ExitStatus())
	}
	return rec
}

func (r *run) layers() layersRecord {
	o, g := r.options, r.warden.guest
	l := layersRecord{
		SeccompFilter: "none", Namespaces: []string{}, Rootless: o.rootless,
		NoNewPrivs: g.noNewPrivs.succeeded(), CapabilitiesDropped: g.capabilitiesDropped.succeeded(),
		GroupsDropped: g.groupsDropped.succeeded(), DescriptorsClosed: g.closed.succeeded(),
	}
	if r.warden.started.succeeded() {
		l.Namespaces = []string{"mount", "pid", "net", "ipc", "uts"}
		if o.rootless {
			l.Namespaces = append(l.Namespaces, "user")
		}
	}
	if g.pivoted.succeeded() {
		l.PivotRoot, l.RootReadOnly = legible(o.root), !o.writable
	}
	if l.CapabilitiesDropped {
		l.UID, l.GID = &o.uid, &o.gid
	}
	if g.limited.succeeded() {
		l.Limits = &o.limits
	}
	if g.filteredWithListener.succeeded() || g.filtered.succeeded() {
		l.SeccompFilter = o.profile.name
		l.SeccompCalls, l.SeccompArgRules = o.profile.program.Calls, o.profile.program.ArgRules
	}
	return l
}

// legible keeps the bytes of a path that JSON cannot hold, as \xNN.
func legible(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return escape.Text(path)
}

// recorder is opened before the run, so that nothing runs that could not be recorded.
type recorder struct {
	chain  *audit.Writer[record]
	latest string // if set, a file that holds only the newest record of this program
}

func openRecorder(o *options) (*recorder, error) {
	rec, path := &recorder{}, o.audit
	var err error
	if path == "" {
		program := filepath.Base(o.argv[0])
		path = defaultChain
		rec.latest = filepath.Join(recordDir, program[:min(len(program), maxRecordName)]+".audit.json")
		err = os.MkdirAll(recordDir, 0o777) // build/ is not ours to make private
	}
	if err == nil {
		rec.chain, err = audit.Open[record](path)
	}
	if err != nil {
		return nil, fail.Hint(err, "name a writable file with --audit=FILE, or keep no record with --quiet")
	}
	return rec, rec.chain.Check()
}

func (r *recorder) write(rec record) error {
	line, err := r.chain.Append(rec)
	if err == nil && r.latest != "" {
		err = atomicfile.Write(r.latest, line, 0o600)
	}
	if err = errors.Join(err, r.chain.Close()); err != nil {
		return fmt.Errorf("the run ended with status %d, but: %w", rec.ExitCode, err)
	}
	return nil
}

func verify(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fail.Hint(err, "name the file given to --audit, or "+defaultChain)
	}
	summary, err := auditlog.Verify(path)
	if err != nil {
		return statusError{err, exitKilled}
	}
	fmt.Printf("the chain is unbroken: %d records, %d unfinished writes, head %s\n",
		summary.Records, summary.Torn, summary.Head)
	return nil
}
