"""The station that receives and keeps the vectors."""
