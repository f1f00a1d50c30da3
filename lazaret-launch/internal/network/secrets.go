package network

import (
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-launch/internal/network/placeholder"
)

func (s *Sidecar) describeSecrets() error {
	if len(s.Egress.Secrets) == 0 {
		return nil
	}
	seed, err := placeholder.Seed(s.Dirs.State)
	if err != nil {
		return err
	}
	for _, secret := range s.Egress.Secrets {
		s.setup.Egress.Keyed = append(s.setup.Egress.Keyed, secret.Domains...)
		if secret.Login != nil {
			described, err := s.describeLogin(secret)
			if err != nil {
				return err
			}
			s.setup.Secrets = append(s.setup.Secrets, described)
			continue
		}
		if strings.ContainsFunc(secret.Value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			return fail.New("the secret "+secret.Name+" holds a line break or another control character, "+
				"which no header can carry",
				"remove it from "+secret.From)
		}
		stand := placeholder.Kind(secret.Value) + placeholder.Of(seed, secret.Name)
		s.Setenv(secret.Name, stand)
		s.setup.Secrets = append(s.setup.Secrets, routerkeeper.Secret{
			Placeholder: stand, Value: []byte(secret.Value), Domains: secret.Domains,
		})
	}
	return nil
}
