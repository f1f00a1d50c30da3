package login

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/scrypt"
)

// sealedFile is where Gemini keeps a key that was typed in. It is encrypted, but with a key that anybody can work out
// from the names of the host and the user, which are always the same in the built-in profile.
const sealedFile = "gemini-credentials.json"

var errSealed = errors.New("it cannot be decrypted")

func sealer(nonceSize int) (cipher.AEAD, error) {
	key, err := scrypt.Key([]byte("gemini-cli-oauth"), []byte("gemini-root-gemini-cli"), 1<<14, 8, 1, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithNonceSize(block, nonceSize)
}

// unseal reads a nonce, a tag and the text, in hexadecimal with colons between them.
func unseal(untrusted string) (string, error) {
	parts := strings.Split(strings.TrimSpace(untrusted), ":")
	if len(parts) != 3 {
		return "", errSealed
	}
	nonce, nonceErr := hex.DecodeString(parts[0])
	sealed, sealedErr := hex.DecodeString(parts[2] + parts[1])
	aead, err := sealer(len(nonce))
	if errors.Join(nonceErr, sealedErr, err) != nil {
		return "", errSealed
	}
	text, err := aead.Open(nil, nonce, sealed, nil)
	return string(text), err
}

func seal(text string) (string, error) {
	nonce := make([]byte, 16) // the size that every version reads
	_, _ = rand.Read(nonce)   // it never fails
	aead, err := sealer(len(nonce))
	if err != nil {
		return "", err
	}
	sealed := aead.Seal(nil, nonce, []byte(text), nil)
	return fmt.Sprintf("%x:%x:%x", nonce, sealed[len(text):], sealed[:len(text)]), nil
}
