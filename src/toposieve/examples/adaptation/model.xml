<?xml version="1.0" encoding="UTF-8"?>
<!-- Created by libAntimony version v3.3.0 with libSBML version 5.21.2. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="adaptation" id="adaptation">
    <listOfCompartments>
      <compartment sboTerm="SBO:0000410" id="default_compartment" spatialDimensions="3" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="A" compartment="default_compartment" initialConcentration="0.5" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="B" compartment="default_compartment" initialConcentration="0.5" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="C" compartment="default_compartment" initialConcentration="0.5" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="stimulus" value="0.5" constant="true"/>
      <parameter id="on_A" value="1" constant="true"/>
      <parameter id="K_on_A" value="1" constant="true"/>
      <parameter id="off_A" value="1" constant="true"/>
      <parameter id="B_inhibits_A" value="1" constant="true"/>
      <parameter id="C_inhibits_A" value="1" constant="true"/>
      <parameter id="K_off_A" value="1" constant="true"/>
      <parameter id="on_B" value="0.001" constant="true"/>
      <parameter id="A_activates_B" value="1" constant="true"/>
      <parameter id="C_activates_B" value="1" constant="true"/>
      <parameter id="K_on_B" value="1" constant="true"/>
      <parameter id="off_B" value="1" constant="true"/>
      <parameter id="K_off_B" value="1" constant="true"/>
      <parameter id="on_C" value="0.001" constant="true"/>
      <parameter id="A_activates_C" value="1" constant="true"/>
      <parameter id="B_activates_C" value="1" constant="true"/>
      <parameter id="K_on_C" value="1" constant="true"/>
      <parameter id="off_C" value="0.001" constant="true"/>
      <parameter id="B_inhibits_C" value="1" constant="true"/>
      <parameter id="K_off_C" value="1" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="A_on" reversible="false">
        <listOfProducts>
          <speciesReference species="A" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> on_A </ci>
                <ci> stimulus </ci>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> A </ci>
                </apply>
              </apply>
              <apply>
                <minus/>
                <apply>
                  <plus/>
                  <ci> K_on_A </ci>
                  <cn type="integer"> 1 </cn>
                </apply>
                <ci> A </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="A_off" reversible="false">
        <listOfReactants>
          <speciesReference species="A" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfModifiers>
          <modifierSpeciesReference species="B"/>
          <modifierSpeciesReference species="C"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <plus/>
                  <ci> off_A </ci>
                  <apply>
                    <times/>
                    <ci> B_inhibits_A </ci>
                    <ci> B </ci>
                  </apply>
                  <apply>
                    <times/>
                    <ci> C_inhibits_A </ci>
                    <ci> C </ci>
                  </apply>
                </apply>
                <ci> A </ci>
              </apply>
              <apply>
                <plus/>
                <ci> K_off_A </ci>
                <ci> A </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="B_on" reversible="false">
        <listOfProducts>
          <speciesReference species="B" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="A"/>
          <modifierSpeciesReference species="C"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <plus/>
                  <ci> on_B </ci>
                  <apply>
                    <times/>
                    <ci> A_activates_B </ci>
                    <ci> A </ci>
                  </apply>
                  <apply>
                    <times/>
                    <ci> C_activates_B </ci>
                    <ci> C </ci>
                  </apply>
                </apply>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> B </ci>
                </apply>
              </apply>
              <apply>
                <minus/>
                <apply>
                  <plus/>
                  <ci> K_on_B </ci>
                  <cn type="integer"> 1 </cn>
                </apply>
                <ci> B </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="B_off" reversible="false">
        <listOfReactants>
          <speciesReference species="B" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> off_B </ci>
                <ci> B </ci>
              </apply>
              <apply>
                <plus/>
                <ci> K_off_B </ci>
                <ci> B </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="C_on" reversible="false">
        <listOfProducts>
          <speciesReference species="C" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="A"/>
          <modifierSpeciesReference species="B"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <plus/>
                  <ci> on_C </ci>
                  <apply>
                    <times/>
                    <ci> A_activates_C </ci>
                    <ci> A </ci>
                  </apply>
                  <apply>
                    <times/>
                    <ci> B_activates_C </ci>
                    <ci> B </ci>
                  </apply>
                </apply>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> C </ci>
                </apply>
              </apply>
              <apply>
                <minus/>
                <apply>
                  <plus/>
                  <ci> K_on_C </ci>
                  <cn type="integer"> 1 </cn>
                </apply>
                <ci> C </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="C_off" reversible="false">
        <listOfReactants>
          <speciesReference species="C" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfModifiers>
          <modifierSpeciesReference species="B"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <plus/>
                  <ci> off_C </ci>
                  <apply>
                    <times/>
                    <ci> B_inhibits_C </ci>
                    <ci> B </ci>
                  </apply>
                </apply>
                <ci> C </ci>
              </apply>
              <apply>
                <plus/>
                <ci> K_off_C </ci>
                <ci> C </ci>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
