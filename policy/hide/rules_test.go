package hide

import "testing"

func TestWhatIsALikelySecret(t *testing.T) {
	rules, err := Settings{Reveal: []string{"/shown/", "*.test"}, Copy: []string{"conf", "conf/*", "api/.env*"}}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	const key = "-----BEGIN EC PRIVATE KEY-----"
	for file, want := range map[[2]string]bool{
		{".env", ""}: true, {"a/prod.env", ""}: true, {".env-local", ""}: true, {".ENV~", ""}: true,
		{"x.tfstate.backup", ""}: true, {"conf/.env", ""}: true, {"tls.key", key}: true,
		{"service-account.json", key}: true, {".npmrc", "//r/:_authToken=x"}: true, {".envrc", "export API_KEY=1"}: true,

		{".env.example", ""}: false, {".env-sample", ""}: false, {"example.env", ""}: false, {".environment", ""}: false,
		{"cert.pem", "-----BEGIN CERTIFICATE-----"}: false, {".npmrc", "fund=false"}: false, {".envrc", "use nix"}: false,
		{"node_modules/a/.env", ""}: false, {"shown/.env", ""}: false, {".env.test", ""}: false,
		{"api/.env.local", ""}: false,
	} {
		if got := rules.Suspect(file[0]).IsSecret(func() string { return file[1] }); got != want {
			t.Errorf("%q: %t", file, got)
		}
	}
}
