package plan

import "fmt"

// SizeUnits are the letters of a size, each 1024 times the one before.
const SizeUnits = "KMGT"

// FormatSize writes a size exactly, as a setting would give it.
func FormatSize(bytes int64) string {
	unit := ""
	for _, larger := range SizeUnits {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes /= 1024
		unit = string(larger)
	}
	return fmt.Sprint(bytes, unit)
}

// RoundSize shows a measured amount in at most five characters, such as 312M or 1.4G.
func RoundSize(bytes int64) string {
	amount := float64(bytes) / (1 << 20)
	for _, unit := range "MG" {
		if amount < 999.5 {
			return roundAmount(amount, unit)
		}
		amount /= 1 << 10
	}
	return roundAmount(amount, 'T')
}

func roundAmount(amount float64, unit rune) string {
	if amount < 9.95 && unit != 'M' {
		return fmt.Sprintf("%.1f%c", amount, unit)
	}
	return fmt.Sprintf("%.0f%c", amount, unit)
}
