package main

import (
	"math"
	"strings"
	"testing"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]uint64{"0": 0, "4096": 4096, "1b": 1, "2k": 2048, "3MB": 3 << 20, "4GiB": 4 << 30} {
		if got, err := parseSize(text); got != want || err != nil {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "M", "-1", "1.5G", "1 G", "1iB", "1MM", "0x10", "8388608T"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestALimitOutranksTheProfileInEitherOrder(t *testing.T) {
	for _, flags := range []string{"--max-cpu=1500ms --seccomp-enforce", "--seccomp-enforce --max-cpu 2"} {
		o, err := parseOptions(strings.Fields("--root=r " + flags + " -- p --quiet"))
		if err != nil || o.limits.CPUSeconds != 2 || o.limits.Files != tightLimits.Files || o.quiet || len(o.argv) != 2 {
			t.Errorf("%s: %+v, %v", flags, o, err)
		}
	}
}

func FuzzOptions(f *testing.F) {
	f.Add("--root=r --user=1:2 --env=A=b --max-memory=1G --timeout=1.5 --max-cpu=1h --max-files=9 -- p a")
	f.Add("--verify=f --self-hash= --seccomp-profile=dynamic-v1")
	f.Fuzz(func(t *testing.T, line string) {
		o, err := parseOptions(strings.Split(line, " "))
		if err != nil || o.version || o.verify != "" {
			return
		}
		l := o.limits
		if o.root == "" || len(o.argv) == 0 || o.uid == math.MaxUint32 || o.gid == math.MaxUint32 ||
			min(l.CPUSeconds, l.Files, l.Processes) == 0 || max(l.TimeoutNS, l.MemoryBytes, l.FileSizeBytes) > math.MaxInt64 {
			t.Errorf("accepted %+v", o)
		}
	})
}
