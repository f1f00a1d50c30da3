package config

import (
	"testing"

	"lazaret/internal/plan"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "12": 12, "12b": 12, "2k": 2 << 10, "512M": 512 << 20, "512 MB": 512 << 20, "1.5g": 3 << 29, "8GiB": 8 << 30, "1Ti": 1 << 40,
		"": -1, "G": -1, "-1G": -1, "1e3": -1, "1,5G": -1, "0x10": -1, "8GG": -1, "8iB": -1, "inf": -1, "9999T": -1, "50%": -1,
	} {
		if got, err := parseSize(text); err == nil && got != want || err != nil && want >= 0 {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}

func FuzzAmounts(f *testing.F) {
	for _, text := range []string{"8G", "0.5", "4096", "1.5 GiB", "nan"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSize(text); err == nil {
			if again, err := parseSize(plan.FormatSize(size)); err != nil || again != size || size < 0 {
				t.Errorf("%q is %d, and %s is %d", text, size, plan.FormatSize(size), again)
			}
		}
		if memory, err := parseMemory(text); err == nil && memory < minMemory {
			t.Errorf("%q is %d bytes", text, memory)
		}
		if cpus, err := parseCPUs(text); err == nil && !(cpus >= minCPUs && cpus <= maxCPUs) {
			t.Errorf("%q is %g CPUs", text, cpus)
		}
		if count, err := parseProcesses(text); err == nil && count < minProcesses {
			t.Errorf("%q is %d processes", text, count)
		}
	})
}
