"""Layers for the CPU that torch lacks, written as vector code and compiled when first used."""
