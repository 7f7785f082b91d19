"""How the installation is doing: its health, metrics and logs. None of them holds anything of a patient."""
