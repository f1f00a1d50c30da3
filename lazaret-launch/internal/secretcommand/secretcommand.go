// Package secretcommand gets the values of secrets from the user's own commands, such as a password manager.
package secretcommand

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/secretenv"
)

const (
	maxValue = 16 << 10
	// patience leaves time to type a passphrase.
	patience = 2 * time.Minute
)

// Run gives a value to each secret that has a command. Call it only when no sandbox can write what is on PATH.
func Run(secrets []plan.Secret) error {
	for i, secret := range secrets {
		if secret.Command == nil {
			continue
		}
		value, err := output(secret.Command)
		if err != nil {
			return fail.Hint(fmt.Errorf("cannot get the secret %s from %s: %w", secret.Name, secret.Command[0], err),
				"run that command yourself: it must print the value alone, on one line")
		}
		secrets[i].Value = value
	}
	return nil
}

// output runs argv outside the project, whose files many programs would obey. It can ask on the terminal, but reads
// nothing of the launcher's input.
func output(argv []string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if inHome, found := strings.CutPrefix(argv[0], "~/"); found {
		argv = append([]string{os.Getenv("HOME") + "/" + inHome}, argv[1:]...)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var printed bounded
	cmd.Dir, cmd.Env = "/", append(os.Environ(), secretenv.Withheld()...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &printed, os.Stderr, time.Second
	err := cmd.Run()
	value := strings.TrimSpace(strings.TrimPrefix(string(printed), "\ufeff"))
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("it had not ended after %v", patience)
	case len(printed) > maxValue:
		return "", fmt.Errorf("it printed more than %d KiB", maxValue>>10)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // it may leave an agent running, as gpg does
		return "", err
	case value == "":
		return "", errors.New("it printed nothing")
	case strings.ContainsAny(value, "\r\n"):
		return "", errors.New("it printed several lines")
	}
	return value, nil
}

type bounded []byte

func (b *bounded) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	if len(*b) > maxValue {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}
