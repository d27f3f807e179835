"""What a policy decides: the options of its gates, how its champion is fed, what is signed and what is withheld."""
