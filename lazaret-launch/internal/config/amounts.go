package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

const (
	maxSize = 1 << 50
	// minMemory is about what gVisor and the router need before the first command runs.
	minMemory = 64 << 20
	minCPUs   = 0.01 // the smallest quota that the kernel takes
	maxCPUs   = 4096
	// minProcesses leaves room for gVisor's own threads.
	minProcesses = 64
	maxProcesses = 1 << 22 // the kernel's own ceiling
)

// parseDecimal reads digits with at most one point: no sign, exponent, "inf" or "nan".
func parseDecimal(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && strings.Trim(text, "0123456789.") == ""
}

// parseSize reads a number of bytes such as "512M", "1.5g" or "8GiB". Units are powers of 1024.
func parseSize(text string) (int64, error) {
	digits := strings.TrimRight(text, "KMGTkmgtiIBb ")
	unit := strings.ToUpper(strings.TrimSpace(text[len(digits):]))
	number, valid := parseDecimal(digits)
	if unit != "" && unit != "B" {
		power := strings.IndexByte(plan.SizeUnits, unit[0]) + 1
		suffix := unit[1:]
		valid = valid && power > 0 && (suffix == "" || suffix == "B" || suffix == "IB" || suffix == "I")
		number *= math.Pow(1024, float64(power))
	}
	if !valid || number > maxSize {
		return 0, fail.New(escape.Quote(text)+" is not a size", `write a number with its unit, such as "512M" or "8G"`)
	}
	return int64(number), nil
}

// parseMemory reads a limit on a sandbox's memory.
func parseMemory(text string) (int64, error) {
	bytes, err := parseSize(text)
	if err == nil && bytes < minMemory {
		return 0, fail.New(fmt.Sprintf("no sandbox can start with %s of memory", escape.Quote(text)),
			fmt.Sprintf(`allow at least %s, with its unit, such as "8G"`, plan.FormatSize(minMemory)))
	}
	return bytes, err
}

// parseCPUs reads a limit on a sandbox's processor time, in whole or part CPUs.
func parseCPUs(text string) (float64, error) {
	cpus, valid := parseDecimal(text)
	if !valid || cpus < minCPUs || cpus > maxCPUs {
		return 0, fail.New(escape.Quote(text)+" is not a number of CPUs",
			fmt.Sprintf("write a number from %g to %d, such as 4 or 0.5", minCPUs, maxCPUs))
	}
	return cpus, nil
}

// parseProcesses reads a limit on a sandbox's processes and threads.
func parseProcesses(text string) (int64, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < minProcesses || count > maxProcesses {
		return 0, fail.New(escape.Quote(text)+" is not a number of processes that a sandbox can run with",
			fmt.Sprintf("write a whole number from %d to %d", minProcesses, maxProcesses))
	}
	return count, nil
}
