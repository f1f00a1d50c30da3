package config

import (
	"fmt"
	"runtime"
	"strconv"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

const (
	// leastParallel suits any machine, since an agent mostly waits for its model.
	leastParallel = 10
	maxParallel   = 1000
	maxRetries    = 20

	spendsTokens = "changes how much your agents may work unattended"
)

func defaultTasks() plan.Tasks {
	return plan.Tasks{
		Parallel: max(leastParallel, runtime.NumCPU()), Timeout: 8 * time.Hour, Idle: time.Hour, Retries: 1,
	}
}

func (c *Config) applyTasks(v value) {
	v.table(keys{
		"parallel": func(v value) { c.tasks.Parallel = readCount(v, 1, maxParallel) },
		"timeout":  func(v value) { c.tasks.Timeout = readTimeout(v) },
		"idle":     func(v value) { c.tasks.Idle = readTimeout(v) },
		"retries":  func(v value) { c.tasks.Retries = readCount(v, 0, maxRetries) },
	})
}

func readCount(v value, least, most int) int {
	return one(v.asText(), func(text string) (int, error) {
		count, err := strconv.Atoi(text)
		if err != nil || count < least || count > most {
			return 0, fail.New(escape.Quote(text)+" is out of range",
				fmt.Sprintf("write a whole number from %d to %d", least, most))
		}
		return count, nil
	})
}

func (l *factList) addTasks(t plan.Tasks) {
	*l = append(*l,
		fact{key: "tasks.parallel", value: strconv.Itoa(t.Parallel), gained: changesLimits},
		fact{key: "tasks.timeout", value: t.Timeout.String(), gained: spendsTokens},
		fact{key: "tasks.idle", value: t.Idle.String()},
		fact{key: "tasks.retries", value: strconv.Itoa(t.Retries), gained: spendsTokens})
}
