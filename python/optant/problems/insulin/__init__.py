"""Insulin for type 1 diabetes: virtual patients, their meals and devices, and policies that dose."""
